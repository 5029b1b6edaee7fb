# moved
from tandem.models.formats.assembly import ThinkTags as ThinkTags
