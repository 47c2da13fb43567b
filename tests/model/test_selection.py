import pytest

from xce.model.requirement_text import parse_requirement
from xce.model.selection import holds

HOST = {
    "hname": "node-01.lab",
    "type": "Linux-X86_64",
    "model": "6248",
    "r1m": 0.5,
    "mem": 3000.0,
    "maxmem": 4000.0,
    "bigmem": 1.0,
    "slow": 0.0,
    "lic": 3.0,
    "total": 4.0,
    "zone": "East",
    "home": "east",
    "kind": "bigmem",
    "cuda": "12.1",
    "vram": "80G",
    "ssd": "",
    "spot": "False",
}


def passes(text, local=None):
    return all(holds(one.expression, HOST.get, local) for one in parse_requirement(text).select)


@pytest.mark.parametrize(
    "text",
    [
        *("mem>2G", "mem>=3000", "cpu<=.5", "mem/maxmem=0.75", "mem>maxmem-1001", "-lic<0"),
        *("1+2*3==7", "(1+2)*3==9", "10-3-2==5", "8/4/2==1", "bigmem || slow && absent"),
        *("bigmem", "!slow", "!absent", "defined(slow)", "!defined(absent)", "ssd", "!spot"),
        *("bigmem==true", "slow==FALSE", "bigmem+slow==1", "(mem>1)+(lic>1)==2"),
        *("type==linux-x86_64", "hname==NODE-01.lab", "hname!=node-02.lab", "model==6248"),
        *("zone=east", "zone=='EAST'", "zone==\u201ceast\u201d", "east==zone", "zone==home"),
        *("kind==bigmem", "zone!=5", "lic == total - 1", "cuda>=12", "cuda==12.10"),
        *("vram>40G", "vram==80G", "type==any", "absent==ANY", "type==local"),
    ],
)
def test_what_holds(text):
    assert passes(text)


@pytest.mark.parametrize(
    "text",
    [
        *("mem>3000", "mem<3000", "slow", "absent", "(bigmem || slow) && absent", "!(mem>1)"),
        *("absent==1", "absent!=1", "absent<1", "absent+1>0", "absent==absent", "absent!=west"),
        *("absent!='west'", "lic!=absent", "mem/slow>0", "mem/slow<=0", "zone>1", "zone*2"),
        *("type==linux", "zone!=east", "zone=='home'", "cuda=='12.10'", "type!=any"),
        "*".join(["1e15"] * 25) + ">0",
    ],
)
def test_what_does_not_hold(text):
    assert not passes(text)


def test_local_is_the_submitting_host():
    local = {"type": "linux-x86_64", "zone": "west", "lic": 3.0}.get
    texts = ("type==local", "local==lic", "zone!=local", "zone==local", "model==local")
    assert [passes(text, local) for text in texts] == [True, True, True, False, False]
