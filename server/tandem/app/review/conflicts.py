# moved
from tandem.app.review.restage import Sides as Sides
from tandem.app.review.restage import sides_of as sides_of
