# moved
from tandem.customizations.prompts import Part as Part
from tandem.customizations.prompts import Template as Template
