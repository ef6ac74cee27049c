"""DETR's embedding of each pixel's place within the unpadded part of its image."""

import numpy as np

import mlirops as mo

FREQUENCIES = 10000.0 ** (-np.arange(64, dtype=np.float32) / 64)


@mo.jit
def detr_position_embedding(padding):
    y, x = (np.cumsum(~padding, axis=axis, dtype=np.float32) for axis in (1, 2))
    place = np.stack([y / (y[:, -1:] + 1e-6), x / (x[:, :, -1:] + 1e-6)], axis=-1)
    angle = (2 * np.pi * place)[..., None] * FREQUENCIES
    return np.stack([np.sin(angle), np.cos(angle)], axis=-1).reshape(*padding.shape, 256)


if __name__ == "__main__":
    print(detr_position_embedding(np.array([[[False, False, True]] * 2]))[0, :, :, 128].round(2))
