# moved
from tandem.sandbox.mirror.confinement import probe_mirror as probe_mirror
from tandem.sandbox.mirror.confinement import try_confinement as try_confinement
