/* One tenant, two shards, and two workers that hand it over, recover, roll back and clean up.
 * It follows cutover/protocol/cutover_protocol.cpp, cutover/protocol/recovery.cpp and mover/cleanup.cpp; an atomic block is one
 * transaction. A worker may take the lease at any time, since its holder may only have stalled,
 * and may never be scheduled again, which is death. -DWATCHDOG adds a watchdog process
 * (cutover/protocol/orphaned_attempt.cpp), which recovers one attempt with no lease, at any later time.
 * -DPIN adds a client that calls pgreshard.pin_tenant on either shard.
 *
 * Checked: at most one shard accepts writes; that shard has every acknowledged write; and once the
 * workers are dead, one recovery leaves the routed shard open and the other one shut. If the lease
 * was taken only once, the watchdog process alone does the same. Until a pinned transaction ends,
 * its shard accepts writes and has every acknowledged one. */

#ifndef TURNS
#define TURNS 3 /* how often the lease is taken */
#endif

mtype = { OPEN, ARMED, CLOSED, AWAY, INCOMING, ARRIVING, MOVING, HOLD, CLEANUP };

/* The directory. */
byte epochs, lease, route_epoch, attempt, turns;
bit route, from;
mtype stage = MOVING;

/* The shards. `whole` says that a copy has every acknowledged write. */
mtype state[2];
byte epoch[2], knows[2], armed_by[2], writer[2];
bool whole[2];

bool pinned[2]; /* a client holds the tenant's lock, in shared mode */

bool alive = true;

/* The attempt that the watchdog process knows, and the worker that began it. */
byte watched_epoch, watched_worker;
bit watched_source;
byte dead_worker;

#define accepts(s) (state[s] == OPEN || state[s] == ARMED)
#define claims(s) (accepts(s) || state[s] == CLOSED)
#define step(x) ((x == ARMED || x == INCOMING) -> 0 : ((x == CLOSED || x == ARRIVING) -> 1 : 2))

#ifdef NO_EPOCH_RULE
#define rises(s, to, e) true
#else
#define rises(s, to, e) (epoch[s] < e || epoch[s] == e && step(state[s]) < step(to))
#endif

#ifdef NO_DRAIN
#define is_drained(s) true
#else
#define is_drained(s) (!pinned[s])
#endif

#ifdef NO_ATTEMPT_RULE
#define is_latest(e) true
#else
#define is_latest(e) (attempt == e)
#endif

/* pgreshard.set_guards. `news` is the epoch of a route that the guard learns, or 0. */
inline set_guard(s, allowed, to, e, news) {
  atomic {
    ok = (allowed) && rises(s, to, e);
    if
    :: ok -> state[s] = to; epoch[s] = e; knows[s] = (news > 0 -> news : knows[s])
    :: else
    fi;
    assert(!(accepts(0) && accepts(1)))
  }
}

/* Voids all earlier attempts. Leaves `mine` 0 if the tenant is no longer on `src`. */
inline begin_attempt() {
  atomic {
    if
    :: route == src -> epochs++; attempt = epochs; mine = epochs
    :: else -> mine = 0
    fi
  }
}

inline roll_forward(owner, e) {
  set_guard(owner, state[owner] == ARRIVING, OPEN, e, e);
  set_guard(1 - owner, claims(1 - owner) || state[1 - owner] == ARRIVING, AWAY, e, e)
}

inline recover() {
  begin_attempt();
  if
  :: mine > 0 ->
     set_guard(src, state[src] == ARMED || state[src] == CLOSED, OPEN, mine, 0);
     set_guard(1 - src, state[1 - src] == ARRIVING, INCOMING, mine, 0)
  :: else
  fi;
  atomic { seen = route; mine = route_epoch };
  if
  :: knows[seen] < mine || claims(1 - seen) -> roll_forward(seen, mine)
  :: else
  fi
}

inline take_over(s) {
  atomic { writer[s] = (held > writer[s] -> held : writer[s]) }
}

/* pgreshard.begin_write: replay or deletion. */
inline write_copy(s, value) {
  atomic {
    ok = writer[s] == held && !claims(s);
    whole[s] = (ok -> value : whole[s])
  }
}

inline enter(next) {
  atomic { ok = lease == held; stage = (ok -> next : stage) }
}

inline hand_over() {
  take_over(1 - src);
  atomic { epochs++; mine = epochs };
  atomic {
    set_guard(src, accepts(src), ARMED, mine, 0);
    armed_by[src] = (ok -> held : armed_by[src])
  };
  if :: ok :: else -> goto next fi;
  begin_attempt();
  atomic {
    set_guard(1 - src, mine > 0 && !claims(1 - src), ARRIVING, mine, 0);
#ifdef WATCHDOG
    if
    :: ok && watched_epoch == 0 -> watched_epoch = mine; watched_source = src; watched_worker = _pid
    :: skip
    fi
#endif
  };
  if :: ok :: else -> goto next fi;
  set_guard(src, state[src] == ARMED && armed_by[src] == held && is_drained(src), CLOSED, mine, 0);
  if :: ok -> write_copy(1 - src, whole[src]) :: else fi;
  if
  :: atomic { ok && is_latest(mine) -> route = 1 - src; route_epoch = mine; seen = route };
     roll_forward(seen, mine)
  :: recover() /* it failed, ran out of time, or was voided */
  fi
}

proctype worker() provided (alive && _pid != dead_worker) {
  byte held, mine;
  bit src, seen;
  bool ok;
  mtype found;
next:
  atomic { held = 0; mine = 0; src = 0; seen = 0; ok = false; found = 0 };
  atomic {
    turns < TURNS -> turns++; epochs++; lease = epochs; held = epochs;
    if /* a rollback, or a new move to the shard that is being cleaned up */
    :: stage != MOVING -> stage = MOVING; from = 1 - from
    :: skip
    fi;
    src = from; found = stage
  };
  if
  :: found == MOVING ->
     recover();
     if :: seen == src -> hand_over() :: else fi;
     if :: seen != src -> enter(HOLD) :: else -> goto next fi
  :: else
  fi;
  if
  :: take_over(src);
     if :: route != src && claims(1 - src) -> enter(CLEANUP) :: else -> goto next fi;
     if :: ok -> write_copy(src, false) :: else fi
  :: skip
  fi;
  goto next
}

/* It starts when its worker dies, which may be long after the attempt has ended. */
proctype watchdog() provided (alive) {
  bool ok;
  atomic { watched_epoch > 0 -> dead_worker = watched_worker };
  atomic {
    if
    :: attempt == watched_epoch && route_epoch < watched_epoch -> epochs++; attempt = epochs
    :: else
    fi
  };
  if
  :: route_epoch == watched_epoch -> roll_forward((1 - watched_source), watched_epoch)
  :: route_epoch < watched_epoch ->
     set_guard(watched_source, state[watched_source] == ARMED || state[watched_source] == CLOSED,
               OPEN, watched_epoch, 0);
     set_guard(1 - watched_source, state[1 - watched_source] == ARRIVING, INCOMING, watched_epoch + 1, 0)
  :: else
  fi;
  assert(turns > 1 || accepts(route) && !claims(1 - route))
}

/* It writes to whichever shard lets it, as one with a stale route would. */
proctype client() {
  do
  :: atomic { accepts(0) -> assert(whole[0]); whole[1] = false }
  :: atomic { accepts(1) -> assert(whole[1]); whole[0] = false }
  od
}

/* pgreshard.pin, and then the caller's statements, at any time before the transaction ends. */
proctype pinning_client() {
  bit s;
  bool ok;
  do
  :: if :: s = 0 :: s = 1 fi;
#ifdef GUARD_BEFORE_LOCK
     ok = accepts(s);
     pinned[s] = true;
#else
     pinned[s] = true;
     ok = accepts(s);
#endif
     atomic { assert(!ok || accepts(s) && whole[s]); pinned[s] = false; ok = false; s = 0 }
  od
}

init {
  byte mine;
  bit src, seen;
  bool ok;
  atomic {
    state[0] = OPEN; state[1] = INCOMING; whole[0] = true;
    run worker(); run worker(); run client();
#ifdef PIN
    run pinning_client();
#endif
#ifdef WATCHDOG
    run watchdog()
#endif
  };
  /* At any moment both workers die, and somebody runs `resume`. */
  atomic {
    alive = false; src = from;
    recover();
    src = route;
    recover();
    assert(state[route] == OPEN && whole[route] && !claims(1 - route))
  }
}
