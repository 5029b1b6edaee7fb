# moved
from tandem.customizations.markdown import Document as Document
from tandem.customizations.markdown import parse as parse
