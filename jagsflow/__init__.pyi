# The package imports these on first use, which editors and type checkers cannot follow.
from jagsflow import rjags as rjags
from jagsflow.api import build as build
from jagsflow.api import compare as compare
from jagsflow.api import correlate as correlate
from jagsflow.api import fit as fit
from jagsflow.api import incidence as incidence
from jagsflow.api import load as load
from jagsflow.api import mle as mle
from jagsflow.api import plot_incidence as plot_incidence
from jagsflow.api import sample as sample
from jagsflow.batch.each import fit_each as fit_each
from jagsflow.bugs.program import Program as Program
from jagsflow.core.errors import ConvergenceWarning as ConvergenceWarning
from jagsflow.core.errors import DataError as DataError
from jagsflow.core.errors import JagsflowError as JagsflowError
from jagsflow.core.errors import JagsflowWarning as JagsflowWarning
from jagsflow.core.errors import ModelError as ModelError
from jagsflow.data.censored import Censored as Censored
from jagsflow.data.rdata.read import read_data as read_data
from jagsflow.data.tables.read import read_table as read_table
from jagsflow.data.wqp import read_wqp as read_wqp
from jagsflow.fitted import Fit as Fit
from jagsflow.model.priors import webexpo as webexpo

__version__: str
