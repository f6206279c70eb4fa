"""The letters that the atlas and the workbench give to each family's parameters, in order."""

LETTERS = {
    name: letters.split()
    for letters, names in {
        "μ σ": "Normal LogNormal",
        "μ φ": "Laplace Logistic Cauchy Gumbel",
        "ν μ φ": "StudentT",
        "φ": "Exponential",
        "α φ": "Gamma Weibull Lomax",
        "m κ": "InverseGaussian NegativeBinomial",
        "a b": "Beta",
        "l u": "Uniform",
        "p": "Bernoulli Geometric Geometric0",
        "N p": "Binomial",
        "m": "Poisson",
        "m w": "ZeroInflatedPoisson",
    }.items()
    for name in names.split()
}
