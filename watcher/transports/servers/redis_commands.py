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
_REPLACED = {
    **dict.fromkeys(("DEL", "UNLINK"), slice(1, None)),
    **dict.fromkeys(("SET", "SETEX", "PSETEX", "GETSET", "GETDEL"), slice(1, 2)),
    **dict.fromkeys(("EXPIRE", "PEXPIRE"), slice(1, 2)),
    "MSET": slice(1, None, 2),
}
_FIELDS = {"HSET": slice(2, None, 2), "HMSET": slice(2, None, 2), "JSON.SET": slice(2, 3)}
_FIELDS |= dict.fromkeys(("HDEL", "SREM", "ZREM", "XDEL", "JSON.DEL"), slice(2, None))


def only_reads(words: Sequence[str]) -> bool:
    return words[0].upper() in READS or " ".join(words[:2]).upper() in _READS_OF_TWO_WORDS


def replaced_by(words: Sequence[str]) -> list[str]:
    """The keys, or the keys with their fields, whose values a command overwrites or removes."""
    name = words[0].upper()
    if name in _FIELDS:
        return [f"{words[1]} {field}" for field in words[_FIELDS[name]]] or [*words[1:2]]
    return list(words[_REPLACED[name]]) if name in _REPLACED else []
