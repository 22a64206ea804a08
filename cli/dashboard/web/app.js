// The entry point: polls /state, and renders each section from it.

import {renderMoves} from "./moves.js";
import {pollJson} from "./polling.js";
import {renderProblems} from "./problems.js";
import {bindSearchField} from "./search.js";
import {renderShards} from "./shards.js";
import {renderMeasurementAge, renderStatus} from "./status.js";
import {renderTables} from "./tables.js";
import {watchTenant} from "./tenant.js";

/** @import {Snapshot} from "./status.js" */
/** @import {State} from "./types.js" */

/** @type {Snapshot | null} */
let snapshot = null;

/** @type {(state: State | null) => void} `state` is null if the request failed. */
function render(state) {
  if (state) {
    snapshot = {state, receivedAt: Date.now()};
    renderProblems(state);
    renderShards(state);
    renderMoves(state.moves);
    renderTables(state);
  }
  renderStatus(snapshot, state !== null);
  if (snapshot) renderMeasurementAge(snapshot);
}

bindSearchField(watchTenant);
pollJson("state", render);
