"""A CPU program that compiles the variants that its calls need, as they come.

Its first version is pruned to the shapes of its first call. A call that reaches a pruned variant
ends at its guard, and runs again in a version that has it. So it must not write to its arguments.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any
from weakref import WeakValueDictionary

from mlirops import abi
from mlirops.compiler import store
from mlirops.compiler.artifacts import Compiled, Example, Profile, Source
from mlirops.runtime import calling, support_library
from mlirops.runtime.locks import compiling
from mlirops.runtime.stacks import on_a_large_stack

# A program that has met more kinds of shapes is likely to meet them all, so it gets every variant.
_MAX_EXAMPLES = 2

# The programs that have no version yet. Threads that race to a first call share one.
_uncompiled: WeakValueDictionary[str, OnDemand] = WeakValueDictionary()


class OnDemand:
    """All of its versions stay alive, since other threads may be running them."""

    def __init__(
        self,
        digest: str,
        make_signature: Callable[[], abi.Signature],
        make_source: Callable[[], Source],
    ) -> None:
        self._digest, self._make_source = digest, functools.cache(make_source)
        self._newest = store.find(digest)
        self._versions = {self._newest.entry: self._newest} if self._newest else {}
        self.signature = self._newest.signature if self._newest else make_signature()

    def shared(self) -> OnDemand:
        """Itself, or an equal program that another thread is about to compile."""
        return self if self._newest else _uncompiled.setdefault(self._digest, self)

    def bind(self) -> Callable[..., Any]:
        bridge = support_library.bridge()
        entry = self._newest.entry if self._newest else bridge.address_of("not_compiled")
        return calling.bind(self.signature, entry, bridge.address_of("bridge"), self._on_failure)

    def _on_failure(self, stop: calling.Stop) -> int:
        version = self._versions.get(stop.entry)
        failure = version.signature.failures[stop.status - 1] if version else None
        if failure and failure.error not in (abi.MISSING, abi.MISSING_RARE):
            raise failure.exception(stop.details)
        is_rare = failure is not None and failure.error == abi.MISSING_RARE
        return self._after(version, stop.arguments(), is_rare).entry

    @on_a_large_stack
    def _after(self, version: Compiled | None, example: Example, is_rare: bool) -> Compiled:
        """The version to try next, when `version` could not serve `example`."""
        with compiling:
            if self._newest is not None and self._newest is not version:
                return self._newest  # another thread has compiled it meanwhile
            had = version.profile if version else Profile()
            assert had is not None, "a whole program has no guards"
            newer = store.find(self._digest)  # or another process has
            if newer is None or not (newer.profile is None or newer.profile.extends(had)):
                profile, reason = _widened(had, example, is_rare)
                newer = store.compile_and_store(self._digest, self._make_source(), profile, reason)
            self._versions[newer.entry] = self._newest = newer
            _uncompiled.pop(self._digest, None)
            return newer


def _widened(profile: Profile, example: Example, is_rare: bool) -> tuple[Profile | None, str]:
    """What to compile next, where None is the whole program, and why."""
    is_new = example not in profile.examples
    examples = (*profile.examples, example) if is_new else profile.examples
    if is_rare:
        reason = "its data needs a rare path, as for NaN or overflow"
    else:
        reason = "new shapes need another variant" if profile.examples else store.NEW
    if len(examples) > _MAX_EXAMPLES or not (is_new or is_rare):
        return None, reason
    return Profile(examples, profile.with_rare or is_rare), reason
