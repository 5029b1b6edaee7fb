# moved
from tandem.app.prompt.opening import DIFF_BYTES as DIFF_BYTES
from tandem.app.prompt.opening import LATEST_BYTES as LATEST_BYTES
from tandem.app.prompt.opening import OLDER_BYTES as OLDER_BYTES
from tandem.app.prompt.opening import RUNS as RUNS
from tandem.app.prompt.opening import WORDS_BYTES as WORDS_BYTES
from tandem.app.prompt.opening import digest as digest
from tandem.app.prompt.opening import open_todos as open_todos
from tandem.app.prompt.opening import situation as situation
