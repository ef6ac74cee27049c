"""A small minGRU learns to repeat its last marked input, with the losses of a Python loop."""

import torch

import mlirops as mo


def by_scan(keep, fresh):
    return mo.linear_recurrence(keep, fresh, axis=1)


def by_loop(keep, fresh):
    states = [torch.zeros_like(fresh[:, 0])]
    for a, b in zip(keep.unbind(1), fresh.unbind(1)):
        states.append(a * states[-1] + b)
    return torch.stack(states[1:], 1)


class MinGRU(torch.nn.Module):
    """Its gate and its candidate do not depend on the state, so the recurrence is linear."""

    def __init__(self, recurrence, width=16):
        super().__init__()
        self.recurrence = recurrence
        self.inputs, self.head = torch.nn.Linear(2, 2 * width), torch.nn.Linear(width, 1)

    def forward(self, x):
        gate, candidate = self.inputs(x).chunk(2, -1)
        gate = gate.sigmoid()
        return self.head(self.recurrence(1 - gate, gate * candidate))[..., 0]


def train(recurrence, count=60):
    torch.manual_seed(0)
    model = MinGRU(recurrence)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.1)
    losses = []
    for step in range(count):
        values = torch.randn(32, 20 + step % 5)
        marks = (torch.rand(values.shape) < 0.2).index_fill(1, torch.tensor(0), True)
        latest = (marks * torch.arange(values.shape[1])).cummax(1).values
        loss = (
            (model(torch.stack([values, 4 * marks - 2.0], -1)) - values.gather(1, latest))
            .square()
            .mean()
        )
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return torch.tensor(losses)


if __name__ == "__main__":
    looped, ours = train(by_loop), train(by_scan)
    for step in range(0, len(ours), 10):
        print(f"step {step:2}: loop {looped[step]:.6f}, mlirops {ours[step]:.6f}")
    torch.testing.assert_close(ours, looped, rtol=1e-2, atol=1e-5)
    assert ours[-1] < ours[0] / 10
