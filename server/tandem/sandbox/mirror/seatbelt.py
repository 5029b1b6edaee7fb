# moved
from tandem.sandbox.mirror.confinement import Seatbelt as Seatbelt
