# moved
from tandem.sandbox.machine import MOVED_BY as MOVED_BY
from tandem.sandbox.machine import Cache as Cache
from tandem.sandbox.machine import caches as caches
from tandem.sandbox.machine import pnpm_store as pnpm_store
