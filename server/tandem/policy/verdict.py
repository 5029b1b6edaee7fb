# moved
from tandem.policy.rules.syntax import Mode as Mode
from tandem.policy.rules.syntax import Permission as Permission
from tandem.policy.rules.syntax import Verdict as Verdict
from tandem.policy.rules.syntax import by_rule as by_rule
from tandem.policy.rules.syntax import strictest as strictest
