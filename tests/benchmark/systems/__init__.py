from tests.benchmark.systems.etcd import Etcd
from tests.benchmark.systems.hyperqueue import HyperQueue
from tests.benchmark.systems.nomad import Nomad
from tests.benchmark.systems.pysyncobj import PySyncObj
from tests.benchmark.systems.slurm import Slurm
from tests.benchmark.systems.xce import Xce

SYSTEMS = {system.name: system for system in (Xce, Nomad, Slurm, HyperQueue, Etcd, PySyncObj)}
