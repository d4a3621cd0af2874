// Log-scale regression with one side censored, and optional random intercepts.
data {
  int<lower=0, upper=1> lognormal, is_gamma, has_sigma, right, centred;
  int p, groups, n_m, n_c;
  real centre;
  vector[n_m] y_m;
  vector[n_c] y_c, count_c;
  matrix[n_m, p] q_m;
  matrix[n_c, p] q_c;
  array[n_m] int g_m;
  array[n_c] int g_c;
}
parameters {
  real alpha;
  vector[p] theta;
  array[has_sigma] real<lower=0> sigma;
  array[groups > 0] real<lower=0> sd_g;
  vector[groups] z;
}
transformed parameters {
  vector[groups] effect;
  if (groups) effect = centred ? z - alpha : sd_g[1] * z;
}
model {
  real s = has_sigma ? sigma[1] : 1;
  vector[groups] level = alpha + effect;
  vector[n_m] a_m = groups ? level[g_m] : rep_vector(alpha, n_m);
  vector[n_c] eta_c = groups ? level[g_c] : rep_vector(alpha, n_c);
  if (p) eta_c += q_c * theta;
  alpha ~ normal(centre, 10);
  theta ~ normal(0, 5);
  sigma ~ lognormal(0, 1);
  sd_g ~ std_normal();
  if (groups) z ~ normal(centred ? alpha : 0, centred ? sd_g[1] : 1);
  if (lognormal) {
    y_m ~ normal_id_glm(q_m, a_m, theta, s);
    target += normal_lcdf(y_c | eta_c, s);
    for (i in 1:n_c) {
      if (count_c[i] > 1) target += (count_c[i] - 1) * normal_lcdf(y_c[i] | eta_c[i], s);
    }
  } else if (is_gamma) {
    real shape = inv_square(s);
    exp(y_m) ~ gamma(shape, shape * exp(-a_m - q_m * theta));
    target += gamma_lcdf(exp(y_c) | shape, shape * exp(-eta_c));
  } else {
    vector[n_m] t = (y_m - (p ? a_m + q_m * theta : a_m)) / s;
    vector[n_c] survival = -exp((y_c - eta_c) / s);
    target += sum(t - exp(t)) - n_m * log(s);
    target += dot_product(count_c, right ? survival : log1m_exp(survival));
  }
}
