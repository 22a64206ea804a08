// The cards of the problems that need an operator.

import {createElement, createMessage, updateChildren} from "./dom.js";
import {formatCount, formatNumber} from "./format.js";

/** @import {Child} from "./dom.js" */
/** @import {Finding, Problem, State} from "./types.js" */

const MAX_OBJECTS_NAMED = 5;

/** @type {(object: string, cause: Child[], remedy: string) => HTMLElement[]} */
function createDescription(object, cause, remedy) {
  const heading = createElement("p", createElement("strong.bad", object));
  if (cause.length > 0) heading.append(": ", ...cause);
  if (!remedy) return [heading];
  return [heading, createElement("p.quiet", "Remedy: ", ...createMessage(remedy))];
}

/** @type {(finding: Finding) => HTMLElement} */
function createFindingItem({object, cause, remedy}) {
  return createElement("li", ...createDescription(object, cause ? [cause] : [], remedy));
}

/** @type {(problems: Problem[]) => HTMLElement} `problems` differ only in their objects. */
function createProblemCard(problems) {
  const {code, cause = "", remedy, findings = [], finding_count: findingCount = 0} = problems[0];
  const objects = problems.slice(0, MAX_OBJECTS_NAMED).map((problem) => problem.object);
  if (problems.length > objects.length) {
    objects.push(`${formatNumber(problems.length - objects.length)} more`);
  }
  // Other causes can quote the application's values, which must stay as they are.
  const message = code === "verify.failed" ? createMessage(cause) : [cause];
  const card = createElement("div.card.alarm",
    ...createDescription(objects.join("; "), message, remedy));
  const items = findings.map(createFindingItem);
  if (findingCount > items.length) {
    items.push(createElement("li.quiet", `${formatNumber(findingCount - items.length)} more`));
  }
  if (items.length > 0) card.append(createElement("ul", ...items));
  return card;
}

/** @type {(state: State) => void} */
export function renderProblems({problems, problem_count: problemCount}) {
  const groups = Map.groupBy(problems, ({cause, remedy}) => JSON.stringify([cause, remedy]));
  const cards = [...groups.values()].map(createProblemCard);
  if (problemCount > problems.length) {
    const omitted = formatCount(problemCount - problems.length, "more problem");
    cards.push(createElement("p.quiet", ...createMessage(`${omitted}; see \`pgreshard status\`.`)));
  }
  updateChildren("alarms", ...cards);
}
