# The fast engines for tables in memory. One line here adds an engine to `registry.FAST_ENGINES`.
from .boosting.engine import Boosting as Boosting
from .forest.engine import Forest as Forest
from .linear.engine import LeastSquares as LeastSquares
from .logistic.engine import Logistic as Logistic
from .naive_bayes import NaiveBayes as NaiveBayes
