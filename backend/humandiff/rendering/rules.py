"""The constants of gsplat 1.5.3's `rasterization` in its default, classic mode."""

NEAR, FAR = 0.01, 1e10  # metres
BLUR = 0.3  # pixels², added to every projected covariance
FRUSTUM_MARGIN = 0.15  # of the picture's side; the projection's Jacobian stops changing this far outside it
MIN_ALPHA, MAX_ALPHA = 1 / 255, 0.999
MIN_TRANSMITTANCE = 1e-4
