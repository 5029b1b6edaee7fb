# moved
from tandem.policy.authorizer import ALLOW_ONCE as ALLOW_ONCE
from tandem.policy.authorizer import ALWAYS_ALLOW as ALWAYS_ALLOW
from tandem.policy.authorizer import DENY as DENY
from tandem.policy.authorizer import LONGEST_PROMPT as LONGEST_PROMPT
from tandem.policy.authorizer import Approval as Approval
from tandem.policy.authorizer import Approver as Approver
from tandem.policy.authorizer import Denial as Denial
from tandem.policy.authorizer import Preview as Preview
from tandem.policy.authorizer import approval_for as approval_for
