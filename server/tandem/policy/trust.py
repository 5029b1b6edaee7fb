# moved
from tandem.policy.stores import ProjectFiles as ProjectFiles
from tandem.policy.stores import ProjectTrust as ProjectTrust
from tandem.policy.stores import Trust as Trust
