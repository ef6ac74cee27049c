"""A small radiance field, trained under torch.compile(backend="mlirops") and in eager PyTorch."""

import torch


class Rays(torch.nn.Module):
    """Looks up the cell of each sample along a ray, and composites their colours front to back."""

    def __init__(self, cells=16):
        super().__init__()
        self.register_buffer("edges", torch.linspace(0, 1, cells - 1))
        self.features = torch.nn.Parameter(torch.randn(cells, 8))
        self.head = torch.nn.Linear(8, 4)

    def forward(self, steps):
        depths = steps.cumsum(1)
        samples = self.head(self.features[torch.bucketize(depths, self.edges)]).sigmoid()
        opacity, colours = samples[..., :1], samples[..., 1:]
        clear = torch.cat([torch.ones_like(opacity[:, :1]), 1 - opacity[:, :-1]], 1)
        return (clear.cumprod(1) * opacity * colours).sum(1)


def train(backend=None, count=30):
    torch.manual_seed(0)
    model = Rays()
    optimizer = torch.optim.SGD(model.parameters(), lr=2)
    render = model if backend is None else torch.compile(model, backend=backend, dynamic=True)
    losses = []
    for step in range(count):
        steps = torch.rand(1024 + step, 20 + step % 3) / 12  # each batch has another shape
        loss = (render(steps) - torch.tensor([0.9, 0.5, 0.1])).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return torch.tensor(losses)


if __name__ == "__main__":
    eager, ours = train(), train("mlirops")
    for step in range(0, len(eager), 5):
        print(f"step {step:2}: eager {eager[step]:.6f}, mlirops {ours[step]:.6f}")
    torch.testing.assert_close(ours, eager, rtol=1e-4, atol=0)
    assert ours[-1] < ours[0] / 10
