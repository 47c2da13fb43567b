"""The handler of each command that concerns sessions."""

from collections.abc import Callable
from typing import Any

from xce.model import commands, leases, offers, providers, reservations, sessions
from xce.model.identity import Identity
from xce.state.lending import leasing, providing, releasing, roles
from xce.state.lending.messaging import send_message
from xce.state.lending.offering import answer_offers
from xce.state.lending.plans import place_for_scheduler
from xce.state.lending.reserving import reserve
from xce.state.lending.sessions import acknowledge, control_session, expire_sessions, open_session
from xce.state.lending.tending import tend_loans
from xce.state.tables import State

LENDING_HANDLERS: dict[type, Callable[[State, Any, Identity], commands.Outcome]] = {
    sessions.OpenSession: open_session,
    sessions.ControlSession: control_session,
    sessions.SendMessage: send_message,
    commands.Acknowledge: acknowledge,
    commands.ExpireSessions: expire_sessions,
    commands.TendLoans: tend_loans,
    reservations.Reserve: reserve,
    reservations.RenewReservation: releasing.renew_reservation,
    reservations.ReleaseReservations: releasing.release_reservations,
    reservations.EmptyCache: releasing.empty_cache,
    offers.AnswerOffers: answer_offers,
    offers.ChangeRole: roles.change_role,
    offers.ActForRole: roles.act_for_role,
    commands.ForgetVolumes: roles.forget_volumes,
    leases.DescribeSite: leasing.describe_site,
    leases.EndLeases: leasing.end_leases,
    commands.ExpireLeases: leasing.expire_leases,
    commands.PlaceForScheduler: place_for_scheduler,
    providers.DescribeSupply: providing.describe_supply,
    providers.ReportHost: providing.report_host,
    commands.TendProviders: providing.tend_providers,
}
