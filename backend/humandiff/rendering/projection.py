"""From 3D Gaussians to 2D splats (EWA splatting), and the gradients' way back.

Vectors are tuples, which stay in registers. A Gaussian's covariance is the sum of a·aᵀ over its three scaled axes a, so
projecting the axes projects the covariance.
"""

import math

import numpy as np

from humandiff.rendering.kernels import helper, kernel
from humandiff.rendering.rules import BLUR, FAR, FRUSTUM_MARGIN, MIN_ALPHA, NEAR

Vector = tuple[float, float, float]
Matrix = tuple[Vector, Vector, Vector]
Quat = tuple[float, float, float, float]
Lens = tuple[float, float, float, float, float, float]  # fx, fy, cx, cy, width, height
View = tuple[Matrix, Vector, Lens]  # the rows of the rotation into the camera's frame, the translation, the lens

# A splat's columns: its centre in pixels, the inverse of its covariance, its opacity and its colour.
U, V, CONIC_UU, CONIC_UV, CONIC_VV, OPACITY, RED, GREEN, BLUE = range(9)
SPLAT_COLUMNS = 9


@helper
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@helper
def _times(a: Vector, b: Vector) -> Vector:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@helper
def _mix(s: float, a: Vector, t: float, b: Vector) -> Vector:
    return s * a[0] + t * b[0], s * a[1] + t * b[1], s * a[2] + t * b[2]


@helper
def _apply(rows: Matrix, a: Vector) -> Vector:
    return _dot(rows[0], a), _dot(rows[1], a), _dot(rows[2], a)


@helper
def _transpose(m: Matrix) -> Matrix:
    return (m[0][0], m[1][0], m[2][0]), (m[0][1], m[1][1], m[2][1]), (m[0][2], m[1][2], m[2][2])


@helper
def _row(array: np.ndarray, index: int) -> Vector:
    return np.float64(array[index, 0]), np.float64(array[index, 1]), np.float64(array[index, 2])


@helper
def _unit_quat(quats: np.ndarray, index: int) -> tuple[Quat, float]:
    """The normalised quaternion, and the factor that normalised it."""
    (w, x, y), z = _row(quats, index), np.float64(quats[index, 3])
    factor = 1 / max(math.sqrt(w * w + x * x + y * y + z * z), 1e-12)
    return (w * factor, x * factor, y * factor, z * factor), factor


@helper
def _axes(quat: Quat) -> Matrix:
    """The columns of the quaternion's rotation matrix."""
    w, x, y, z = quat
    return (
        (1 - 2 * (y * y + z * z), 2 * (x * y + w * z), 2 * (x * z - w * y)),
        (2 * (x * y - w * z), 1 - 2 * (x * x + z * z), 2 * (y * z + w * x)),
        (2 * (x * z + w * y), 2 * (y * z - w * x), 1 - 2 * (x * x + y * y)),
    )


@helper
def _clamp_slope(slope: float, focal: float, centre: float, side: float) -> float:
    return min(max(slope, -(centre + FRUSTUM_MARGIN * side) / focal), ((1 + FRUSTUM_MARGIN) * side - centre) / focal)


@helper
def _perspective(mean: Vector, view: View) -> tuple[Vector, tuple[float, float], Vector, Vector]:
    """(x/z, y/z, z) in the camera's frame, the two slopes clamped, and how u and v change with the world position."""
    rotation, translation, (fx, fy, cx, cy, width, height) = view
    x, y, z = _mix(1.0, _apply(rotation, mean), 1.0, translation)
    nearness = 1 / z
    tx, ty = _clamp_slope(x * nearness, fx, cx, width), _clamp_slope(y * nearness, fy, cy, height)
    u_jacobian = _mix(fx * nearness, rotation[0], -fx * nearness * tx, rotation[2])
    v_jacobian = _mix(fy * nearness, rotation[1], -fy * nearness * ty, rotation[2])
    return (x * nearness, y * nearness, z), (tx, ty), u_jacobian, v_jacobian


@kernel
def project(
    means: np.ndarray,
    quats: np.ndarray,
    scales: np.ndarray,
    opacities: np.ndarray,
    colors: np.ndarray,
    view: View,
    splats: np.ndarray,  # out: [N, 9]
    boxes: np.ndarray,  # out: [N, 4], the first and last column and row that a splat can colour
    keys: np.ndarray,  # out: [N] int64, the visible splats' depth bits above their indices, for sorting
) -> int:
    """Return how many Gaussians are visible. The others' rows, which include any that are not finite, are not set."""
    fx, fy, cx, cy, width, height = view[2]
    visible = 0
    for index in range(len(means)):
        (x, y, z), _, u_jacobian, v_jacobian = _perspective(_row(means, index), view)
        opacity = opacities[index]
        if not (NEAR <= z <= FAR and opacity >= MIN_ALPHA):
            continue
        axes, scale = _axes(_unit_quat(quats, index)[0]), _row(scales, index)
        along_u, along_v = _times(_apply(axes, u_jacobian), scale), _times(_apply(axes, v_jacobian), scale)
        uu, uv, vv = _dot(along_u, along_u) + BLUR, _dot(along_u, along_v), _dot(along_v, along_v) + BLUR
        determinant = uu * vv - uv * uv
        u, v = fx * x + cx, fy * y + cy
        reach = 2 * math.log(np.float32(opacity / MIN_ALPHA))  # squared deviations, after which alpha is too low
        half_width, half_height = math.sqrt(reach * uu), math.sqrt(reach * vv)
        color = _row(colors, index)
        if not (determinant > 0 and math.isfinite(u + v + determinant + reach + _dot(color, color))):
            continue
        left, right = max(np.ceil(u - half_width - 0.5), 0.0), min(np.floor(u + half_width - 0.5), width - 1)
        top, bottom = max(np.ceil(v - half_height - 0.5), 0.0), min(np.floor(v + half_height - 0.5), height - 1)
        if left > right or top > bottom:
            continue
        inverse = 1 / determinant
        splats[index, U], splats[index, V], splats[index, OPACITY] = u, v, opacity
        splats[index, CONIC_UU], splats[index, CONIC_VV] = vv * inverse, uu * inverse
        splats[index, CONIC_UV] = -uv * inverse
        splats[index, RED], splats[index, GREEN], splats[index, BLUE] = color
        boxes[index, 0], boxes[index, 1], boxes[index, 2], boxes[index, 3] = left, right, top, bottom
        keys[visible] = np.int64(np.float32(z).view(np.int32)) << 32 | index
        visible += 1
    return visible


@helper
def _quat_gradient(quat: Quat, factor: float, axis_grads: Matrix) -> Quat:
    """The backward pass of `_axes` and `_unit_quat`."""
    w, x, y, z = quat
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = axis_grads
    dw = x * (yz - zy) + y * (zx - xz) + z * (xy - yx)
    dx = w * (yz - zy) + y * (xy + yx) + z * (xz + zx) - 2 * x * (yy + zz)
    dy = w * (zx - xz) + x * (xy + yx) + z * (yz + zy) - 2 * y * (xx + zz)
    dz = w * (xy - yx) + x * (xz + zx) + y * (yz + zy) - 2 * z * (xx + yy)
    radial, gain = w * dw + x * dx + y * dy + z * dz, 2 * factor
    return gain * (dw - radial * w), gain * (dx - radial * x), gain * (dy - radial * y), gain * (dz - radial * z)


@kernel
def project_backward(
    means: np.ndarray,
    quats: np.ndarray,
    scales: np.ndarray,
    view: View,
    visible: np.ndarray,  # indices
    splats: np.ndarray,
    splat_grads: np.ndarray,  # [N, 9]
    mean_grads: np.ndarray,  # out, as are the next two; only the visible rows are set
    quat_grads: np.ndarray,
    scale_grads: np.ndarray,
) -> None:
    rotation, _, (fx, fy, _, _, _, _) = view
    for i in visible:
        (x, y, z), (tx, ty), u_jacobian, v_jacobian = _perspective(_row(means, i), view)
        quat, factor = _unit_quat(quats, i)
        axes, scale = _axes(quat), _row(scales, i)
        unit_u, unit_v = _apply(axes, u_jacobian), _apply(axes, v_jacobian)

        # The conic C is the covariance's inverse, so the covariance's gradient is −C·G·C.
        a, b, c = np.float64(splats[i, CONIC_UU]), np.float64(splats[i, CONIC_UV]), np.float64(splats[i, CONIC_VV])
        da, db, dc = splat_grads[i, CONIC_UU], splat_grads[i, CONIC_UV], splat_grads[i, CONIC_VV]
        d_uu = -(a * a * da + a * b * db + b * b * dc)
        d_uv = -(2 * a * b * da + (a * c + b * b) * db + 2 * b * c * dc)
        d_vv = -(b * b * da + b * c * db + c * c * dc)
        along_u, along_v = _times(unit_u, scale), _times(unit_v, scale)
        d_along_u, d_along_v = _mix(2 * d_uu, along_u, d_uv, along_v), _mix(d_uv, along_u, 2 * d_vv, along_v)
        d_scale = _mix(1.0, _times(d_along_u, unit_u), 1.0, _times(d_along_v, unit_v))
        scale_grads[i, 0], scale_grads[i, 1], scale_grads[i, 2] = d_scale

        d_unit_u, d_unit_v = _times(d_along_u, scale), _times(d_along_v, scale)
        d_axes = (
            _mix(d_unit_u[0], u_jacobian, d_unit_v[0], v_jacobian),
            _mix(d_unit_u[1], u_jacobian, d_unit_v[1], v_jacobian),
            _mix(d_unit_u[2], u_jacobian, d_unit_v[2], v_jacobian),
        )
        quat_grads[i, 0], quat_grads[i, 1], quat_grads[i, 2], quat_grads[i, 3] = _quat_gradient(quat, factor, d_axes)

        d_u_jacobian, d_v_jacobian = _apply(_transpose(axes), d_unit_u), _apply(_transpose(axes), d_unit_v)
        d_x = fx * (splat_grads[i, U] - (_dot(d_u_jacobian, rotation[2]) / z if tx == x else 0.0))
        d_y = fy * (splat_grads[i, V] - (_dot(d_v_jacobian, rotation[2]) / z if ty == y else 0.0))
        d_z = -(_dot(d_u_jacobian, u_jacobian) + _dot(d_v_jacobian, v_jacobian) + d_x * x + d_y * y)
        mean_grads[i, 0], mean_grads[i, 1], mean_grads[i, 2] = _apply(_transpose(rotation), (d_x / z, d_y / z, d_z / z))
