# moved
from tandem.app.prompt.opening import GIT_SECONDS as GIT_SECONDS
from tandem.app.prompt.opening import MOST_FILES as MOST_FILES
