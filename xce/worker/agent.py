"""Running a worker, and ending the jobs that one left behind."""

import asyncio
import logging
import os
import signal
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from random import Random

import uvloop
from msgspec.structs import replace

from xce.model.errors import XceError
from xce.model.messages import Credentials
from xce.model.text import counted
from xce.model.workers import HostFacts
from xce.net.service_manager import ServiceManager
from xce.net.settings import ConnectionSettings
from xce.net.tls import client_context
from xce.worker import channel, layout
from xce.worker.agent_loop import AgentLoop, WrongSettings
from xce.worker.core.agent import AgentCore
from xce.worker.core.keeper_messages import EndAll
from xce.worker.core.variables import Devices
from xce.worker.data_directory import DataDirectory
from xce.worker.host import Offer, host_facts, offered_devices
from xce.worker.journal import Owner
from xce.worker.keeper_control import Keepers, ensure_keeper, find_keeper, wait_for_exit
from xce.worker.login_service import serving_logins
from xce.worker.network import describe_ports, ephemeral_ports, overlap

logger = logging.getLogger("xce.worker")

END_JOBS_SECONDS = 30.0
_ENDINGS = (signal.SIGTERM, signal.SIGINT)


def run_worker(
    settings: ConnectionSettings, *, name: str, data_dir: Path, offer: Offer, unit: str = ""
) -> None:
    """Serve the cluster until SIGTERM or SIGINT. Running jobs go on afterwards."""
    manager = ServiceManager.from_environment()
    devices = offered_devices(offer.gpus)
    directory = DataDirectory(data_dir)
    keepers = Keepers(directory.path, Owner(settings.cluster_id, name), unit)
    with directory.claimed():
        facts = host_facts(offer, devices, directory.path, settings.controllers)
        try:
            uvloop.run(_serve(settings, name, directory, facts, devices, keepers, manager))
        except WrongSettings as error:
            keepers.see_off()
            if directory.is_new:
                directory.restore()
            raise XceError(f"{error}".rstrip(".") + ". Check this worker's worker.toml.") from None
        if running := keepers.see_off():
            logger.info(
                "stopped, with %s still running; the next start picks them up",
                counted(running, "job"),
            )


def running_jobs(data_dir: Path) -> int:
    """How many jobs the directory's keeper runs, with or without an agent."""
    keeper = find_keeper(data_dir)
    if keeper is None:
        return 0
    keeper.connection.close()
    return keeper.welcome.running


def end_jobs(data_dir: Path) -> int:
    """With no agent running, kill every job, and return how many once the keeper is gone.

    The next agent reports them as lost. If the keeper had died, what it left is killed too.
    """
    directory = DataDirectory(data_dir)
    if not directory.has_journal():
        return 0
    with directory.claimed():
        keeper = ensure_keeper(directory.path, None)
        with closing(keeper.connection), suppress(ConnectionError):
            keeper.connection.sendall(channel.encode(channel.Attach()) + channel.encode(EndAll()))
        if not wait_for_exit(keeper.welcome.pid, END_JOBS_SECONDS):
            raise XceError(
                f"The keeper (process {keeper.welcome.pid}) has not ended its jobs within "
                f"{END_JOBS_SECONDS:g} s. See {directory.path / layout.KEEPER_LOG}."
            )
        return keeper.welcome.running


async def _serve(
    settings: ConnectionSettings,
    name: str,
    directory: DataDirectory,
    facts: HostFacts,
    devices: Devices,
    keepers: Keepers,
    manager: ServiceManager,
) -> None:
    stopping = asyncio.Event()
    for number in _ENDINGS:
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    keeper = await asyncio.to_thread(keepers.ensure)
    if stopping.is_set():
        keeper.connection.close()
        return
    core = AgentCore(
        Credentials(name, settings.token, settings.cluster_id),
        replace(facts, enforcement=keeper.welcome.enforcement),
        settings.controllers,
        directory.learned_controllers(),
        Random(),
        devices,
    )
    agent = AgentLoop(core, client_context(settings.ca), directory, keepers)
    for number in _ENDINGS:
        asyncio.get_running_loop().add_signal_handler(number, agent.stop)
    logger.info(
        "worker %s offers %s, and has %s running",
        name,
        counted(facts.cpus, "CPU") + (f" and {counted(facts.gpus, 'GPU')}" if facts.gpus else ""),
        counted(keeper.welcome.running, "job"),
    )
    _log_ports(facts)
    with ExitStack() as logins:
        try:
            if settings.host_token:
                logins.enter_context(serving_logins(settings, directory.learned_controllers))
        except XceError as error:
            logger.log(logging.INFO if os.getuid() else logging.WARNING, "%s", error)
        # Not only once it has joined, or a host could not boot while the controllers are away.
        with manager.serving(f"Worker {name} limits jobs by {keeper.welcome.enforcement}"):
            await agent.run(keeper)


def _log_ports(facts: HostFacts) -> None:
    ports, ephemeral = (
        range(facts.first_port, facts.first_port + facts.port_count),
        ephemeral_ports(),
    )
    if ports:
        logger.info("its jobs can serve at %s, on ports %s", facts.address, describe_ports(ports))
    if overlap(ports, ephemeral):
        logger.warning(
            "this host's outgoing connections use ports %s, and may take one that a job needs: "
            "offer others with --ports, or list these in net.ipv4.ip_local_reserved_ports",
            describe_ports(ephemeral),
        )
