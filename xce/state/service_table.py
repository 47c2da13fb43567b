"""The services, by name and by id."""

from xce.model.services import Service
from xce.state.named_table import NamedTable, full_name


def name_of(service: Service) -> str:
    return full_name(service.owner, service.environment, service.name)


class ServiceTable(NamedTable[Service]):
    def __init__(self) -> None:
        super().__init__("service", "xce service list")
        self.last_id = 0
        self.by_id: dict[int, Service] = {}

    def put(self, service: Service) -> None:
        self.rows[name_of(service)] = self.by_id[service.id] = service

    def remove(self, service: Service) -> None:
        del self.rows[name_of(service)], self.by_id[service.id]

    def awaits(self, service_id: int, job_id: int) -> bool:
        """Whether the service has yet to see how that job ended."""
        service = self.by_id.get(service_id)
        return service is not None and any(each.job_id == job_id for each in service.instances)
