# moved
from tandem.sandbox.processes import Child as Child
from tandem.sandbox.processes import find_bash as find_bash
from tandem.sandbox.processes import has_bash as has_bash
from tandem.sandbox.processes import output_limit as output_limit
from tandem.sandbox.processes import run_plain as run_plain
from tandem.sandbox.processes import start_plain as start_plain
from tandem.sandbox.processes import start_supervised as start_supervised
from tandem.sandbox.processes import start_supervisor as start_supervisor
from tandem.sandbox.processes import supervise as supervise
