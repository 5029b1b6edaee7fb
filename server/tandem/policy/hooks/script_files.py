# moved
from tandem.policy.hooks.hook import files_named as files_named
from tandem.policy.hooks.hook import files_of_hooks as files_of_hooks
from tandem.policy.hooks.hook import scripts_outside as scripts_outside
