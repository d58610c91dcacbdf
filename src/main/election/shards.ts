/**
 * The shard of a key (`namespace/name`, or `name`). It is a stored format: replicas of different versions must agree.
 * 32-bit FNV-1a over the UTF-16 code units, then MurmurHash3's finaliser, as FNV's low bits alone spread badly.
 */
export function shardOf(key: string, shards: number): number {
  let hash = 0x811c9dc5;
  for (let index = 0; index < key.length; index++) hash = Math.imul(hash ^ key.charCodeAt(index), 0x01000193);
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
  return ((hash ^ (hash >>> 16)) >>> 0) % shards;
}

/**
 * Who should hold each shard, given who does. Shares differ by at most one, and as few shards move as that allows.
 * Every replica works this out alone. The answer stays the same while the moves are made, in any order, so replicas
 * that have seen more or fewer of them still agree.
 */
export function assignShards(holders: readonly string[], members: readonly string[]): (string | undefined)[] {
  const share = Math.floor(holders.length / members.length);
  const held = new Map(members.toSorted().map((member) => [member, 0]));
  for (const holder of holders) if (held.has(holder)) held.set(holder, held.get(holder)! + 1);

  // The shards left over after even shares stay with members that already have more than a share.
  const hasMore = (member: string): number => Number(held.get(member)! > share);
  const room = new Map([...held.keys()].map((member) => [member, share]));
  const byClaim = [...held.keys()].sort((a, b) => hasMore(b) - hasMore(a));
  for (const member of byClaim.slice(0, holders.length % members.length)) room.set(member, share + 1);

  const kept = holders.map((holder) => {
    if (!room.get(holder)) return undefined;
    room.set(holder, room.get(holder)! - 1);
    return holder;
  });
  const takers = [...room].flatMap(([member, count]) => Array<string>(count).fill(member)).values();
  return kept.map((holder) => holder ?? takers.next().value);
}
