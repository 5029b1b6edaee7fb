# moved
from tandem.app.run.tools import recall as recall
