import haogua as hg
from cases import Case

CASES = {
    "BayesianLinearRegression": Case(sampling={"method": "mcmc", "noise": hg.HalfCauchy(1)}),
}
