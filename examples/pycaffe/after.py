"""before.py with pypool in place of Caffe. It prints the same. Needs the extra [caffe]."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from pypool import caffe

here = Path(__file__).parent
caffe.set_mode_cpu()

mean = caffe.Blob().from_proto(here / "mean.binaryproto").data
# There is no Net: the layers come in file order, and name their blobs.
blobs: dict[str, caffe.Blob] = defaultdict(caffe.Blob, data=caffe.Blob(1, 3, 16, 16))
net = [
    (layer, [blobs[name] for name in layer.bottom], [blobs[name] for name in layer.top])
    for layer in caffe.read_layers(here / "net.prototxt", caffe.TEST).values()
]

blobs["data"].data[...] = np.arange(3 * 16 * 16).reshape(mean.shape) * 37 % 256 - mean
for layer, bottom, top in net:
    layer.forward(bottom, top)
blobs["smooth"].diff[...] = 1
for layer, bottom, top in reversed(net):
    layer.backward(top, [True] * len(bottom), bottom)

print("shape", tuple(blobs["smooth"].data.shape))
print("output", *(f"{value:.2f}" for value in blobs["smooth"].data[0, 0].ravel()))
print("gradient", *(f"{value:.2f}" for value in blobs["data"].diff[0, 0].sum(axis=0)))
