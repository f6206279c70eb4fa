"""Derivations as students write them, each with where it first goes wrong by hand calculation.

An entry is (expected, lines, options). Expected is None for a right chain, a line's index, that
index with the kind of slip, or some words of the refusal.
"""

POISSON = r"""
\begin{align*}
L(\lambda) &= \prod_{i=1}^n \frac{e^{-\lambda}\lambda^{x_i}}{x_i!} \\
 &= \frac{e^{-n\lambda}\lambda^{\sum_{i=1}^n x_i}}{\prod_{i=1}^n x_i!} \\
\ell(\lambda) &= -n\lambda + \left(\sum_{i=1}^n x_i\right)\log\lambda - \sum_{i=1}^n \log(x_i!) \\
\frac{\partial \ell}{\partial \lambda} &= -n + \frac{1}{\lambda}\sum_{i=1}^n x_i = 0 \\
\implies \hat\lambda &= \frac{1}{n}\sum_{i=1}^n x_i = \bar{x} \\
\frac{\partial^2 \ell}{\partial \lambda^2} &= -\frac{\sum x_i}{\lambda^2} < 0
\end{align*}
"""
NORMAL = r"""
\begin{align}
L(\mu,\sigma^2) &= \prod_{i=1}^n \frac{1}{\sqrt{2\pi\sigma^2}}
    \exp\left(-\frac{(x_i-\mu)^2}{2\sigma^2}\right) \\
\ell(\mu,\sigma^2) &= -\frac n2\log 2\pi - \frac{n}{2}\log\sigma^2 \nonumber \\
  &\quad - \frac{1}{2\sigma^2}\sum_{i=1}^n (x_i-\mu)^2 \\
\frac{\partial\ell}{\partial\mu} &= \frac{1}{\sigma^2}\sum_{i=1}^n (x_i-\mu) = 0 \\
\frac{\partial\ell}{\partial\sigma^2} &= -\frac{n}{2\sigma^2} + \frac{\sum (x_i-\mu)^2}{2\sigma^4}
    = 0 \\
\hat\mu &= \bar x \\
\hat{\sigma}^2 &= \frac1n\sum_{i=1}^n (x_i-\bar x)^2 \label{eq:mle}
\end{align}
"""
BERNOULLI = r"""
The likelihood of $p$ is
\[ L(p) = \prod_{i=1}^n p^{x_i}(1-p)^{1-x_i} = p^{\sum x_i}(1-p)^{n-\sum x_i}. \]
Taking logs,
\begin{align*}
\ell(p) &= \log L(p) = \sum x_i \log p + \Big(n-\sum x_i\Big)\log(1-p) \\
\ell'(p) &= \frac{\sum x_i}{p} - \frac{n-\sum x_i}{1-p} && \text{(chain rule)} \\
0 &= (1-p)\sum x_i - p\left(n-\sum x_i\right) \\
np &= \sum x_i \\
\therefore \hat{p}_{\text{MLE}} &= \bar{X}
\end{align*}
"""
PARETO = r"""
f(x;\theta) &= \theta x^{\theta-1}, \quad 0<x<1 \\
\ell(\theta) &= \sum_{i=1}^n \ln f(x_i;\theta) \\
&= n\ln\theta + (\theta-1)\sum_{i=1}^n \ln x_i \\
\frac{d\ell}{d\theta} &= \frac{n}{\theta} + \sum_{i=1}^n \ln x_i \\
\text{Setting this to zero: } \hat\theta &= -\frac{n}{\sum_{i=1}^n \ln x_i}
"""
LEAST_SQUARES = r"""
S(\beta) &= (y - X\beta)^\top (y - X\beta) \\
&= y^\top y - 2\beta^\top X^\top y + \beta^\top X^\top X\beta \\
\frac{\partial S}{\partial \beta} &= -2X^\top y + 2X^\top X\beta = 0 \\
X^\top X\hat\beta &= X^\top y \\
\hat\beta &= (X^\top X)^{-1}X^\top y
"""
REGRESSION = r"""
Q(\beta_0,\beta_1) &= \sum_{i=1}^n (y_i-\beta_0-\beta_1x_i)^2 \\
\frac{\partial Q}{\partial\beta_0} &= -2\sum (y_i-\beta_0-\beta_1x_i) = 0 \\
\frac{\partial Q}{\partial\beta_1} &= -2\sum x_i(y_i-\beta_0-\beta_1x_i) = 0 \\
\hat\beta_0 &= \bar y - \hat\beta_1\bar x \\
\hat\beta_1 &= \frac{\sum (x_i-\bar x)(y_i-\bar y)}{\sum (x_i-\bar x)^2}
"""
SAMPLE_VARIANCE = r"""
X_1, \dots, X_n &\overset{iid}{\sim} N(\mu, \sigma^2) \\
S^2 &= \frac{1}{n-1}\sum_{i=1}^n (X_i-\bar X)^2 \\
\mathbb{E}[S^2] &= \frac{1}{n-1}\left(\sum_{i=1}^n E[X_i^2] - nE[\bar X^2]\right) \\
&= \frac{1}{n-1}\left(n(\sigma^2+\mu^2) - n\left(\frac{\sigma^2}{n}+\mu^2\right)\right) \\
&= \sigma^2
"""
SAMPLE_MEAN = r"""
\operatorname{Var}(\bar X) &= \operatorname{Var}\left(\frac1n\sum_{i=1}^n X_i\right) \\
&= \frac{1}{n^2}\sum_{i=1}^n \text{Var}(X_i) \quad \text{by independence} \\
&= \frac{\sigma^2}{n}
"""
INFORMATION = [
    "X ~ Poisson(λ)",
    "ℓ(λ) = X log λ − λ − log(X!)",
    "I(λ) = −E[ℓ''(λ)] = E[X/λ²]",
    "= 1/λ",
]
GEOMETRIC = ["log(p*(1-p)**(x-1))", "log(p) + (x-1)*log(1-p)", "log(p) + x*log(1-p)"]
BY_PARTS = r"""
E[X] &= \int_0^\infty x\lambda e^{-\lambda x}\,dx \\
&= \left[-xe^{-\lambda x}\right]_0^\infty + \int_0^\infty e^{-\lambda x}\,dx \\
&= \frac{1}{\lambda}
"""
GAMMA = r"""
L(\beta) &\propto \beta^{n\alpha} e^{-\beta\sum x_i} \\
\ell(\beta) &= n\alpha\log\beta - \beta\sum x_i + \text{const} \\
\ell'(\beta) = \frac{n\alpha}{\beta} - n\bar x = 0 &\implies \hat\beta = \frac{\alpha}{\bar x}
"""
CURVED = r"""
\ell(\theta) &= -\frac{n}{2}\log(2\pi\theta) - \frac{1}{2\theta}\sum (x_i-\theta)^2 \\
\ell'(\theta) &= -\frac{n}{2\theta} + \frac{\sum x_i^2}{2\theta^2} - \frac n2 \overset{!}{=} 0 \\
\theta^2 + \theta - \frac1n\sum x_i^2 &= 0 \\
\hat\theta &= \frac{-1+\sqrt{1+4\overline{x^2}}}{2}
"""
PROFILE = r"""
\ell(a,b) &= na\log b - n\log\Gamma(a) + (a-1)\sum\log x_i - b\sum x_i \\
\frac{\partial\ell}{\partial b} &= \frac{na}{b} - \sum x_i = 0 \implies \hat b = \hat a/\bar x \\
\frac{\partial\ell}{\partial a} &= n\log b - n\psi(a) + \sum\log x_i = 0 \\
\log\hat a - \psi(\hat a) &= \log\bar x - \frac1n\sum\log x_i
"""
RIDGE = r"""
J(\boldsymbol\beta) &= \|\mathbf y-\mathbf X\boldsymbol\beta\|^2 + \lambda\|\boldsymbol\beta\|^2 \\
\nabla_\beta J &= -2\mathbf{X}^T(y-X\beta) + 2\lambda\beta = \mathbf{0} \\
\hat\beta &= (X^TX+\lambda I)^{-1}X^Ty
"""
GAUSS_MARKOV = r"""
y = X\beta+\varepsilon, \quad E[\varepsilon]=0, \quad \operatorname{Var}(\varepsilon)=\sigma^2I \\
\hat\beta = (X'X)^{-1}X'y = \beta + (X'X)^{-1}X'\varepsilon \\
\operatorname{Var}(\hat\beta) = \sigma^2 (X'X)^{-1}
"""


def slipped(text, right, wrong):
    assert text.count(right) == 1
    return text.replace(right, wrong)


CASES = {
    "poisson": (None, POISSON),
    "poisson, log": ((2, "sign"), slipped(POISSON, r"&= -n\lambda +", r"&= n\lambda +")),
    "poisson, constant": ((2, "sign"), slipped(POISSON, r"- \sum_{i=1}^n \log", r"+ \sum \log")),
    "poisson, no constant": (None, slipped(POISSON, r"- \sum_{i=1}^n \log(x_i!)", "")),
    "poisson, score": ((3, "missing term"), slipped(POISSON, "-n + ", "")),
    "poisson, estimate": (
        4,
        slipped(POISSON, r"\frac{1}{n}\sum_{i=1}^n x_i = \bar{x}", r"1/\bar x"),
    ),
    "poisson, curvature": (5, slipped(POISSON, "< 0", "> 0")),
    "normal": (None, NORMAL),
    "normal, divisor": (5, slipped(NORMAL, r"\frac1n", r"\frac1{n-1}")),
    "normal, score": ((3, "factor"), slipped(NORMAL, r"{2\sigma^4}", r"{\sigma^4}")),
    "bernoulli": (None, BERNOULLI),
    "bernoulli, sign": ((2, "sign"), slipped(BERNOULLI, r"{p} - \frac", r"{p} + \frac")),
    "bernoulli, algebra": (4, slipped(BERNOULLI, "np &=", "p &=")),
    "power law": (None, PARETO),
    "power law, sign": ((4, "sign"), slipped(PARETO, "&= -", "&= ")),
    "least squares": (None, LEAST_SQUARES),
    "least squares, square": ((1, "factor"), slipped(LEAST_SQUARES, r"- 2\beta", r"- \beta")),
    "least squares, inverse": (4, slipped(LEAST_SQUARES, "^{-1}", "")),
    "least squares, not square": (
        (4, "shape"),
        slipped(LEAST_SQUARES, r"(X^\top X)^{-1}X^\top", "X^{-1}"),
    ),
    "regression": (None, REGRESSION),
    "regression, intercept": ((3, "sign"), slipped(REGRESSION, r"\bar y - \hat", r"\bar y + \hat")),
    "sample variance": (None, SAMPLE_VARIANCE),
    "sample variance, slip": (3, slipped(SAMPLE_VARIANCE, r"\frac{\sigma^2}{n}", r"\sigma^2")),
    "sample mean": (None, SAMPLE_MEAN),
    "sample mean, slip": (1, slipped(SAMPLE_MEAN, "n^2", "n")),
    "sample mean, end": (2, slipped(SAMPLE_MEAN, r"{\sigma^2}{n}", r"{\sigma^2}{n^2}")),
    "information": (None, INFORMATION),
    "information, slip": (3, [*INFORMATION[:3], "= 1/λ²"]),
    "by parts": (None, BY_PARTS),
    "by parts, sign": (1, slipped(BY_PARTS, "+ \\int", "- \\int")),
    "proportional": (None, GAMMA),
    "proportional, slip": (1, slipped(GAMMA, r"n\alpha\log", r"\alpha\log")),
    "real where both are": (2, GEOMETRIC),
    "nowhere real": (1, ["log(1 - p)", "log(p - 1)"]),
    "linearity": (None, ["E[(X - mu)^2]", "E[X^2] - 2*mu*E[X] + mu^2"]),
    "linearity, slip": ((1, "sign"), ["E[(X - mu)^2]", "E[X^2] + 2*mu*E[X] + mu^2"]),
    "mu is not the mean": ((1, "undecided"), ["E[(X - mu)^2]", "E[X^2] - mu^2"]),
    "mu is the mean": (None, ["Var(X) = E[(X - mu)^2]", "= E[X^2] - mu^2"]),
    "mean squared error": (
        None,
        r"\text{MSE}(\hat t) = E[(\hat t - t)^2] = Var(\hat t) + (E\hat t - t)^2",
    ),
    "covariance": (None, ["Var(aX + bY)", "a^2 Var(X) + b^2 Var(Y) + 2ab Cov(X, Y)"]),
    "no covariance": (1, ["Var(X + Y)", "Var(X) + Var(Y)"]),
    "independent": (None, ["X, Y independent", "Var(X - Y)", "Var(X) + Var(Y)"]),
    "mean of a ratio": (1, ["E[1/X]", "1/E[X]"]),
    "no law": ((1, "undecided"), ["E[X(X-1)] + E[X]", "lambda^2 + lambda"]),
    "both roots": (None, ["x^2 = 4", "x = 2 or x = -2"]),
    "plus or minus": (None, ["x^2 - 2x - 1 = 0", "(x - 1)^2 = 2", r"x = 1 \pm \sqrt{2}"]),
    "lost root": ((1, "lost root"), ["x^2 = 4", "x = 2"]),
    "root outside": (None, ["x^2 = 4", "x = 2"], {"domain": {"x": (0, 10)}}),
    "divided by x": ((1, "lost root"), ["x^2 = a*x", "x = a"]),
    "squared": ((1, "gained root"), ["sqrt(x) = x - 2", "x = (x - 2)^2"]),
    "pole": ((1, "gained root"), ["(x^2 - 1)/(x - 1) = 0", "x^2 - 1 = 0"]),
    "pole, dropped": (None, ["n/t - s/t^2 = 0", "n t^2 - s t = 0", "t = s/n"]),
    "close roots": ((1, "lost root"), ["x^2 - 10x + 24.99 = 0", "x = 4.9"]),
    "logarithm": ((1, "lost root"), ["log(x^2) = log(4)", "2 log(x) = log(4)"]),
    "logit": (None, ["log(p/(1-p)) = eta", "p/(1-p) = e^eta", "p = e^eta/(1 + e^eta)"]),
    "system": (None, ["x + y = 3 and x - y = 1", "2x = 4 and y = 3 - x", "x = 2, y = 1"]),
    "system, slip": (1, ["x + y = 3 and x - y = 1", "x = 1 and y = 2"]),
    "circle": ((1, "lost root"), ["x^2 + y^2 = 25 and y = x + 1", "x = 3 and y = 4"]),
    "circle, both": (None, ["x^2 + y^2 = 25, y = x + 1", "x = 3 and y = 4 or x = -4 and y = -3"]),
    "false identity": (0, ["(x + 1)^2 = x^2 + 1", "= x*x + 1"]),
    "one false identity": (0, ["(a + b)^2 = a^2 + b^2"]),
    "which unknown": ("solve_for", ["a*b = c + 1", "a*b - c = 1 + a"]),
    "from a score": (None, ["dl/dθ = n/θ - Σx_i = 0", "θ = n/Σx_i"]),
    "from a score, primed": (None, ["ℓ'(θ) = n/θ - S = 0", "θ = n/S"]),
    "from a score, slip": (1, [r"\frac{\partial Q}{\partial b} = 2b - 4 = 0", "b = 1/2"]),
    "from a score, zero first": (None, ["0 = dl/dθ = n/θ - S", "θ = n/S"]),
    "from a score, zero first, slip": (1, ["0 = dl/dθ = n/θ - S", "θ = S/n"]),
    "mean score": (None, ["X ~ Poisson(m)", "E[X/θ - 1] = 0", "m/θ - 1 = 0", "θ = m"]),
    "mean score, no law": (None, ["E[X]/θ² - 1/θ = 0", "θ = E[X]"]),
    "mean score, no law, slip": (1, ["E[X/θ² - 1/θ] = 0", "θ = 2 E[X]"]),
    "mean score, wrong mean": (1, ["X ~ Poisson(m)", "E[X/θ - 1] = 2m/θ - 1 = 0", "θ = 2m"]),
    "pseudo-true": (None, ["X ~ Poisson(m)", "E[X/θ - 1] = m/θ - 1 = 0", "θ_g = m", "θ_g/m = 1"]),
    "a root named θ_0": (None, ["1/θ - m = 0", "θ_0 = 1/m", "m θ_0 = 1"]),
    "a root named θ_0, slip": (1, ["1/θ - m = 0", "θ_0 = m"]),
    "a mean score's θ_0": (None, ["X ~ Poisson(m)", "E[1/θ - X] = 0", "θ_0 = 1/m"]),
    "a mean score's θ_0, slip": (2, ["X ~ Poisson(m)", "E[1/θ - X] = 0", "θ_0 = m"]),
    "θ_0 as a null value": (None, ["1/θ - m = 0", "θ = 1/m", "θ_0 = 2", "z = θ - θ_0"]),
    "θ_0 before the root": (None, ["1/θ - m = 0", "θ_0 = 2", r"\hat θ = 1/m"]),
    "pseudo-true, slip": (1, ["1/λ - m = 0", "λ_g = m"]),
    "pseudo-true as a constant": (None, ["s + (θ - θ_g) h = 0", "θ = θ_g - s/h"]),
    "a named number": (None, ["p = 37/120 = 0.308", "sqrt(p(1-p)/120) = 0.042"]),
    "a named number, slip": (0, ["AIC = -2(-120.5) + 2*3 = 244"]),
    "about a root": (None, ["3p = 2", "p ≈ 0.67"]),
    "about a root, slip": (1, ["3p = 2", "p ≈ 0.76"]),
    "a letter seen only in dx": (None, ["∫_0^1 e^(ax) dx + 0 a", "= (e^a - 1)/a"]),
    "headings": (None, ["Taking logs:", "l = 2 log p - p", "Set to zero: 2/p - 1 = 0", "p = 2"]),
    "headings, slip": (1, ["Step 1: l = log(p^2)", "Step 2: dl/dp = 1/p"]),
    "a phone's two primes": (None, ["l(t) = t^3", "l”(t) = 6t"]),
    "exponential after a slash": (None, ["f = 1/θ exp(-x/θ)", "= e^(-x/θ)/θ", "= 1/θ e^(-x/θ)"]),
    "rounded": (None, ["7/0.49 + 3/0.09", "= 47.62"]),
    "rounded, negative": (None, ["-2/3", "= -0.67"]),
    "rounded, alone": (None, ["sqrt(2) = 1.414"]),
    "rounded to zeros": (1, ["62/5", "= 12.00"]),
    "a trailing zero is a digit": (1, ["73/50", "= 1.50"]),
    "a trailing zero, after ≈": (1, ["73/50", "≈ 1.50"]),
    "a trailing zero, in a root": (1, ["50p + 73 = 0", "p = -1.50"]),
    "rounded to a trailing zero": (None, ["sqrt(2.24)", "= 1.50"]),
    "a trailing zero, before a power": (1, ["73/50000", "= 1.50e-3"]),
    "zeros of another line": (None, ["a = 1.2500 b", "c = sqrt(1.56) = 1.25"]),
    "rounded, times a power of ten": (None, ["1/3000", r"= 3.3 \times 10^{-4}"]),
    "the same, negative": (None, ["-1/3000", "= -3.33×10⁻⁴"]),
    "a trailing zero, times a power of ten": (1, ["1/3000", "= 3.30*10^-4"]),
    "the wrong power of ten": (1, ["1/3000", "= 3.3*10^-3"]),
    "a root rounded to zeros": (1, ["3p + 2 = 0", "p = -0.670"]),
    "zeros before an exponent": (1, ["2/3", "= 6.70e-1"]),
    "one digit and its zeros": (None, ["sqrt(0.0901)", "= 0.300"]),
    "rounded wrongly": (1, ["2/3", "= 0.66"]),
    "rounded to one digit": (1, ["1/3", "= 0.3"]),
    "rounded root": (None, ["3p + 2 = 0", "p = -0.667"]),
    "rounded roots": (None, ["t^2 = 2", "t = 1.41 or t = -1.41"]),
    "rounded root, slip": ((1, "wrong root"), ["3p = 2", "p = 0.665"]),
    "rounded root, one lost": (1, ["t^2 = 2", "t = 1.414"]),
    "stated unknown": (None, ["a*b = c + 1", "a*b - c = 1"], {"solve_for": "a"}),
    "moments": (
        None,
        [r"\bar x = \frac{\theta}{\theta + 1}", r"\hat\theta = \frac{\bar x}{1 - \bar x}"],
    ),
    "moments, slip": (
        1,
        [r"\bar x = \frac{\theta}{\theta + 1}", r"\hat\theta = \frac{\bar x}{1 + \bar x}"],
    ),
    "defined": (None, ["m = sum(x_i, i=1..n)/n", "sum((x_i - m)^2) = sum(x_i^2) - n m^2"]),
    "aside": (None, ["sum(x_i - mu) = T - n mu, where T = sum(x_i)"]),
    "counts": (None, ["log(x!) + log(x + 1)", "log((x + 1)!)"]),
    "wrong average": (0, ["xbar = sum(x_i)", "sum(x_i - xbar) = 0"]),
    "uses a definition": (None, ["m = sum(x_i)/n", "sum(x_i - m)", "0"]),
    "uses a definition, slip": (2, ["T = sum(x_i)", "sum(x_i - mu)", "T - mu"]),
    "carries on a definition": (1, ["f = (x + 1)^2", "x^2 + 1", "x*x + 1"]),
    "uses a moment": (None, ["Var(X) = v", "Var(a X)", "a^2 v"]),
    "uses a condition": (None, ["t > 0", "sqrt(t^2)", "t"]),
    "defines a square": (None, ["w^2 = Var(2X)", "w^2/4 = Var(X)"]),
    "bare names define nothing": (1, ["a", "b + 1"]),
    "bare means state nothing": (1, ["E[X^2]", "E[X]"]),
    "a stray symbol": (1, ["n/t - s = 0", "n - t*u = 0", "t = n/u"]),
    "system on two lines": (None, ["x + y = 3", "x - y = 1", "x = 2", "y = 1"]),
    "system on two lines, slip": (3, ["x + y = 3", "x - y = 1", "x = 2", "y = -1"]),
    "empty": ((1, "gained root"), ["x^2 = 4", "0*x = 0"]),
    "absolute value": ((1, "lost root"), ["|x - 1| = 2", "x = 3"]),
    "exponentials": (None, ["e^(2x) - 3e^x + 2 = 0", "e^x = 1 or e^x = 2", "x = 0, log(2)"]),
    "inequality": ((0, "undecided"), ["2x + 1 < 5", "x < 2"]),
    "named score": (1, ["U(θ) = n/θ - Σxᵢ", "θ̂ = x̄"]),
    "named score, right": (None, ["U(θ) = ∂ℓ/∂θ = n/θ - Σxᵢ", "θ̂ = 1/x̄ = 1/2.4 ≈ 0.417"]),
    "rounding": (1, ["U(θ) = n/θ - Σxᵢ", "θ̂ = 1/x̄ = 1/2.4 ≈ 0.427"]),
    "another estimator": (None, ["ℓ(θ) = n log(θ) - θ Σxᵢ", r"\tilde\theta = 2/\bar x"]),
    "factor of n": ((1, "factor"), ["ℓ(θ) = -n log(θ) - Σxᵢ/θ", "θ̂ = Σxᵢ"]),
    "root that is not real": (None, CURVED),
    "root that is not real, chosen": ((3, "lost root"), slipped(CURVED, "-1+", "-1-")),
    "profile": (None, PROFILE),
    "profile, slip": ((3, "sign"), slipped(PROFILE, r"\log\bar x -", r"\log\bar x +")),
    "ridge": (None, RIDGE),
    "variance of least squares": (None, GAUSS_MARKOV),
    "variance of least squares, slip": (2, slipped(GAUSS_MARKOV, r"\sigma^2 (X'X)^{-1}", "X'X")),
    "model and least squares": (None, r"y = X\beta + \varepsilon \\" + LEAST_SQUARES),
    "edge of the support": ((1, "undecided"), ["L(θ) = θ^(-n) I(x_{(n)} ≤ θ)", "θ̂ = x_{(n)}"]),
    "named parameters": (None, ["X ~ Gamma(shape=a, rate=b)", "E[log(X)] = ψ(a) - log(b)"]),
    "unnamed parameters": ("books differ", ["X ~ Gamma(a, b)", "E[X] = a b"]),
    "hierarchy": ("depends on the random X", ["X ~ Exp(λ)", "Y ~ Poisson(X)", "E[XY] = 2/λ^2"]),
    "conditional": ("conditional mean", ["E[Y] = E[E[Y|X]]"]),
    "correlated": (0, ["Var(sum(X_i)) = sum(Var(X_i)) + Σ_{i<j} Cov(X_i, X_j)"]),
}
