# moved
from tandem.app.middleware.verify import Prove as Prove
from tandem.app.middleware.verify import altered_tests as altered_tests
from tandem.app.middleware.verify import staged_tests as staged_tests
