# moved
from tandem_tools.external import DESCRIPTION_BYTES as DESCRIPTION_BYTES
from tandem_tools.external import MAX_FAULTS as MAX_FAULTS
from tandem_tools.external import NAME_LENGTH as NAME_LENGTH
from tandem_tools.external import SHORTENED_LENGTH as SHORTENED_LENGTH
from tandem_tools.external import ExternalTool as ExternalTool
from tandem_tools.external import keep_apart as keep_apart
from tandem_tools.external import without_digest as without_digest
