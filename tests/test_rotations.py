import subprocess
import sys

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from humandiff.rotations import matrices_to_quats, principal_axes, quats_to_matrices, rotvecs_to_matrices


def test_conversions_equal_scipys_including_half_turns_and_none():
    vectors = np.concatenate([np.zeros((1, 3)), np.pi * np.eye(3), np.random.default_rng(0).normal(0, 2, (200, 3))])
    expected = Rotation.from_rotvec(vectors).as_matrix()
    matrices = rotvecs_to_matrices(torch.from_numpy(vectors).view(2, -1, 3))
    np.testing.assert_allclose(matrices.flatten(0, 1), expected, atol=1e-12)
    quats = matrices_to_quats(matrices).flatten(0, 1)
    np.testing.assert_allclose(Rotation.from_quat(quats, scalar_first=True).as_matrix(), expected, atol=1e-12)
    np.testing.assert_allclose(quats_to_matrices(3 * quats), expected, atol=1e-12)


def test_principal_axes_equal_eighs_including_round_flat_and_empty_matrices():
    generator = torch.Generator().manual_seed(0)
    special = torch.tensor([[0, 0, 0], [1, 1, 1], [1, 1, 0], [0, 1, 0], [1, 1.0001, -0.5]])
    values = torch.cat([special, special, torch.rand(2000, 3, generator=generator) ** 4])
    axes = quats_to_matrices(torch.randn(len(values), 4, generator=generator))
    axes[: len(special)] = torch.eye(3)
    matrices = axes * values[:, None] @ axes.mT
    found, quats = principal_axes(matrices)
    torch.testing.assert_close(found, torch.linalg.eigvalsh(matrices).flip(-1), atol=2e-6, rtol=0)
    axes = quats_to_matrices(quats)
    torch.testing.assert_close(axes * found[:, None] @ axes.mT, matrices, atol=3e-6, rtol=0)


def test_generating_does_not_load_torchs_compiler():
    program = "import sys, humandiff; humandiff.load().generate('a man'); sys.exit('torch._dynamo' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
