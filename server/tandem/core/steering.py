# moved
from tandem.core.deps import News as News
from tandem.core.deps import Steering as Steering
