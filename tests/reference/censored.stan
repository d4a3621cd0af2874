// One limit, with cens coded -1 below it and 0 for a measured value.
data {
  int N;
  vector[N] y;
  array[N] int<lower=-1, upper=0> cens;
  int<lower=0, upper=1> on_logs;
}
parameters {
  real mu;
  real<lower=0> sigma;
}
model {
  mu ~ normal(0, 100);
  sigma ~ normal(0, 100);
  for (i in 1:N) {
    if (on_logs) {
      target += cens[i] == -1 ? lognormal_lcdf(y[i] | mu, sigma) : lognormal_lpdf(y[i] | mu, sigma);
    } else {
      target += cens[i] == -1 ? normal_lcdf(y[i] | mu, sigma) : normal_lpdf(y[i] | mu, sigma);
    }
  }
}
