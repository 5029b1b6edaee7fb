# moved
from tandem.app.middleware.requests import RequestLog as RequestLog
