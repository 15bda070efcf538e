from ._scores import average_precision as average_precision
from ._scores import early_precision as early_precision
from ._scores import evaluate as evaluate
from ._scores import tracking as tracking
