"""What is known of Redis's commands without asking a server."""

from collections.abc import Sequence

READS = frozenset(
    """
    BITCOUNT BITFIELD_RO BITPOS DBSIZE DUMP ECHO EVALSHA_RO EVAL_RO EXISTS EXPIRETIME FCALL_RO
    GEODIST GEOHASH GEOPOS GEORADIUSBYMEMBER_RO GEORADIUS_RO GEOSEARCH GET GETBIT GETRANGE HEXISTS
    HEXPIRETIME HGET HGETALL HKEYS HLEN HMGET HPEXPIRETIME HPTTL HRANDFIELD HSCAN HSTRLEN HTTL HVALS
    INFO KEYS LASTSAVE LCS LINDEX LLEN LOLWUT LPOS LRANGE MGET OBJECT PEXPIRETIME PFCOUNT PING PTTL
    PUBSUB RANDOMKEY ROLE SCAN SCARD SDIFF SINTER SINTERCARD SISMEMBER SMEMBERS SMISMEMBER SORT_RO
    SRANDMEMBER SSCAN STRLEN SUBSTR SUNION TIME TTL TYPE XINFO XLEN XPENDING XRANGE XREAD XREVRANGE
    ZCARD ZCOUNT ZDIFF ZINTER ZINTERCARD ZLEXCOUNT ZMSCORE ZRANDMEMBER ZRANGE ZRANGEBYLEX
    ZRANGEBYSCORE ZRANK ZREVRANGE ZREVRANGEBYLEX ZREVRANGEBYSCORE ZREVRANK ZSCAN ZSCORE ZUNION
    BF.EXISTS BF.MEXISTS CF.EXISTS FT.AGGREGATE FT.INFO FT.SEARCH JSON.ARRLEN JSON.GET JSON.MGET
    JSON.OBJKEYS JSON.OBJLEN JSON.STRLEN JSON.TYPE TS.GET TS.MGET TS.MRANGE TS.RANGE TS.REVRANGE
    """.split()  # noqa: SIM905
)
_READS_OF_TWO_WORDS = ("CLUSTER INFO", "CONFIG GET", "MEMORY USAGE", "SLOWLOG GET", "SLOWLOG LEN")
OF_A_CONNECTION = frozenset(
    """
    AUTH DISCARD EXEC HELLO MONITOR MULTI PSUBSCRIBE PSYNC QUIT RESET SELECT SSUBSCRIBE SUBSCRIBE
    SYNC WAIT WATCH
    """.split()  # noqa: SIM905
)
COUNTING = frozenset(
    """
    DEL EXISTS HDEL HEXISTS HSETNX JSON.DEL LREM MSETNX SETNX SISMEMBER SREM UNLINK XDEL ZREM
    """.split()  # noqa: SIM905
)
"""Their 0 says that there was no such thing, or that nothing was done."""
SCRIPTS = ("EVAL", "EVALSHA", "FCALL")
"""Their errors can follow a write."""
_OF_ONE_KEY = """
    APPEND DECR DECRBY EXPIRE EXPIREAT GETDEL GETEX GETSET INCR INCRBY PERSIST PEXPIRE PEXPIREAT
    PSETEX SET SETEX SETNX SETRANGE GEOADD HINCRBY LPOP LSET LTRIM PFADD RPOP SPOP ZINCRBY XTRIM
    BF.ADD CF.ADD CF.DEL JSON.MERGE TS.ADD TS.CREATE TS.DEL
"""
_KEYS = {
    **dict.fromkeys(_OF_ONE_KEY.split(), slice(1, 2)),
    **dict.fromkeys(("DEL", "UNLINK"), slice(1, None)),
    **dict.fromkeys(("MSET", "MSETNX"), slice(1, None, 2)),
    **dict.fromkeys(("COPY", "RENAME", "RENAMENX"), slice(1, 3)),
    "PUBLISH": slice(0),
}
_MEMBERS = {
    **dict.fromkeys(("HSET", "HMSET", "HSETNX"), slice(2, None, 2)),
    **dict.fromkeys(("HDEL", "SREM", "ZREM", "XDEL", "JSON.DEL"), slice(2, None)),
    **dict.fromkeys(("LPUSH", "RPUSH", "SADD"), slice(2, None)),
    "JSON.SET": slice(2, 3),
    "LREM": slice(3, 4),
}
"""These may be the watcher's own, in a key that others share."""


def only_reads(words: Sequence[str]) -> bool:
    return words[0].upper() in READS or " ".join(words[:2]).upper() in _READS_OF_TWO_WORDS


def touched_by(words: Sequence[str]) -> list[str] | None:
    """The keys, or the keys with their members, that a write changes. None if that is not known."""
    name, key = words[0].upper(), [*words[1:2]]
    if name in SCRIPTS:
        count = "".join(words[2:3])
        return list(words[3 : 3 + int(count)]) or None if count.isdecimal() else None
    if name == "XADD":  # it adds an entry, unless it also trims the stream
        return key if {"MAXLEN", "MINID"} & {each.upper() for each in words[2:4]} else []
    if name == "ZADD":
        pairs = [each for each in words[2:] if each.upper() not in ("NX", "XX", "GT", "LT", "CH")]
        return [f"{words[1]} {member}" for member in pairs[1::2]] or key
    if name in _MEMBERS:
        return [f"{words[1]} {member}" for member in words[_MEMBERS[name]]] or key
    return list(words[_KEYS[name]]) if name in _KEYS else None
