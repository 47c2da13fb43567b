"""Adding and removing controllers, and handing the primary's role over."""

from xce.controller.core.callers import Call
from xce.controller.core.consensus import Consensus
from xce.model.addresses import split_address
from xce.model.admin_messages import AddMember, RemoveMember, TransferPrimary
from xce.model.errors import InvalidInput, Refusal, Status
from xce.model.limits import HOST_NAME_CHARACTERS
from xce.model.messages import Done
from xce.model.text import check_name, quoted
from xce.raft.log import RaftLog
from xce.raft.membership import MAX_MEMBERS, UNKNOWN_INCARNATION, Member, Membership

_BUSY = Refusal(Status.OVERLOADED, "another change of the controllers is under way")


class Resizing:
    def __init__(self, name: str, consensus: Consensus, log: RaftLog) -> None:
        self._name, self._consensus, self._log = name, consensus, log
        self._leadership = consensus.leadership
        self._transfers: list[tuple[Call, str]] = []

    def handle(
        self, call: Call, request: AddMember | RemoveMember | TransferPrimary, now: int
    ) -> None:
        """Call this behind a read, so that even a refusal comes from the real primary."""
        if isinstance(request, TransferPrimary):
            self._transfer(call, request.name, now)
            return
        if not self._leadership.may_change_membership:
            call.answer(_BUSY)
            return
        wanted = (
            self._add(request) if isinstance(request, AddMember) else self._remove(request, now)
        )
        if isinstance(wanted, Membership):
            what = (
                f"add controller {request.name} at {request.address}"
                if isinstance(request, AddMember)
                else f"remove controller {request.name}"
            )
            self._consensus.note(call, f"asked to {what}")
            self._consensus.when_applied(self._leadership.change_membership(wanted), call.answer)
        else:
            call.answer(wanted)

    def advance(self) -> None:
        if self._transfers and self._leadership.successor is None:
            for call, name in self._transfers:
                problem = f"{name} did not take over in time, and {self._name} stays the primary"
                call.answer(Refusal(Status.CONFLICT, f"{problem}: check `xce ctrlstatus`"))
            self._transfers = []

    def abandon(self, not_primary: Refusal) -> None:
        """The client asks the next primary, which answers `Done` if it is the one."""
        for call, _ in self._transfers:
            call.answer(not_primary)

    def _add(self, request: AddMember) -> Membership | Done | Refusal:
        membership, name, address = self._log.membership, request.name, request.address
        try:
            check_name(name, "controller")
            if len(split_address(address)[0]) > HOST_NAME_CHARACTERS:
                raise InvalidInput(f"a host's name has at most {HOST_NAME_CHARACTERS} characters")
        except InvalidInput as error:
            return Refusal(Status.INVALID, str(error))
        for member in membership.members:
            if (member.name, member.address) == (name, address):
                return Done()
            if name == member.name or address == member.address:
                return Refusal(
                    Status.CONFLICT,
                    f"{member.name} at {member.address} is already a member: "
                    f"choose another name and address, or use `xce cluster remove {member.name}`",
                )
        if len(membership.members) >= MAX_MEMBERS:
            return Refusal(
                Status.CONFLICT,
                f"a cluster has at most {MAX_MEMBERS} controllers: remove one first",
            )
        return membership.including(Member(name, UNKNOWN_INCARNATION, address, voter=False))

    def _remove(self, request: RemoveMember, now: int) -> Membership | Refusal:
        membership, name = self._log.membership, request.name
        if membership.find(name) is None:
            return self._not_a_member(name)
        rest = membership.without(name)
        if not rest.voters:
            return Refusal(
                Status.CONFLICT, f"{name} is the only voter: add another controller first"
            )
        if not self._leadership.keeps_quorum(rest, now):
            answering = self._leadership.able(now)
            silent = ", ".join(voter.name for voter in rest.voters if voter not in answering)
            return Refusal(
                Status.CONFLICT,
                f"without {name} there would be no quorum, since there is no answer from {silent}, "
                "or no room on its disk: bring that back, or remove it, first",
            )
        return rest

    def _transfer(self, call: Call, name: str, now: int) -> None:
        leadership, member = self._leadership, self._log.membership.find(name)
        if name == self._name:
            call.answer(Done())
        elif member is None:
            call.answer(self._not_a_member(name))
        elif not member.voter or member.peer not in leadership.able(now):
            problem = "does not answer, or can't write" if member.voter else "is still a learner"
            call.answer(Refusal(Status.CONFLICT, f"{name} {problem}: check `xce ctrlstatus`"))
        elif leadership.successor not in (None, name) or self._log.is_changing_membership:
            call.answer(_BUSY)
        else:
            if leadership.successor is None:
                self._consensus.note(call, f"asked to make {name} the primary")
                leadership.hand_over(name, now)
            self._transfers.append((call, name))

    def _not_a_member(self, name: str) -> Refusal:
        names = ", ".join(member.name for member in self._log.membership.members)
        return Refusal(
            Status.NOT_FOUND, f"there is no controller {quoted(name)}: the members are {names}"
        )
