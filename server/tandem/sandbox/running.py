# moved
from tandem.sandbox.command import Conclude as Conclude
from tandem.sandbox.command import RunningCommand as RunningCommand
