# moved
from tandem.models.formats.messages import MessagesConversation as MessagesConversation
