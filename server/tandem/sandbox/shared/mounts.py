# moved
from tandem.sandbox.machine import Mount as Mount
from tandem.sandbox.machine import Mounts as Mounts
from tandem.sandbox.machine import mounted_below as mounted_below
