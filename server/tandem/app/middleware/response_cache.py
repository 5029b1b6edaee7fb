# moved
from tandem.app.middleware.requests import ResponseCache as ResponseCache
