// The conversation browser. Whatever an agent or a user wrote reaches the page through `el`, as a text node.
"use strict";

const PAGE = 50;
const CONTROLS = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]/g;
const OUTCOMES = { deal: "Deal", none: "No deal", unanswered: "No buyer", other: "No item" };
const VERBS = { said: "wrote", settled: "Deal", lapsed: "Lapsed", expired: "Time ran out", deadlock: "Deadlock",
  parked: "Awaiting approval", walked: "walked away", withdrawn: "withdrew", forfeited: "forfeited the turn",
  shock: "Shock", wanted: "posted a wanted ad" };
const AD_ENDINGS = { filled: "had the want filled", withdrawn: "withdrew the ad", left: "left, which closed the ad" };
const BY_MARKET = new Set(["settled", "lapsed", "expired", "deadlock", "parked", "shock"]);

const byId = (id) => document.getElementById(id);
const key = (...parts) => JSON.stringify(parts);
const plain = (text) => String(text).replace(CONTROLS, "\ufffd");
const dollars = (cents) => (cents / 100).toLocaleString("en-US",
  { style: "currency", currency: "USD", minimumFractionDigits: cents % 100 ? 2 : 0 });

function duration(seconds) {
  const counts = { d: seconds / 86400, h: seconds / 3600 % 24, m: seconds / 60 % 60, s: seconds % 60 };
  return Object.entries(counts).filter(([, n]) => n >= 1).map(([unit, n]) => Math.floor(n) + unit).join(" ") || "0s";
}

function el(tag, classes, ...children) {
  const node = document.createElement(tag);
  if (classes) node.className = classes;
  for (const child of children.flat()) {
    if (child) node.append(child instanceof Node ? child : plain(child));
  }
  return node;
}

// The data

const data = JSON.parse(byId("conversation-data").textContent);
const rowsOf = ({ columns, rows }) => rows.map((row) => Object.fromEntries(columns.map((name, i) => [name, row[i]])));
const index = (table, ...by) => new Map(rowsOf(table).map((row) => [key(...by.map((name) => row[name])), row]));

function grouped(rows, keyOf) {
  const groups = new Map();
  for (const row of rows) {
    const name = keyOf(row);
    if (groups.has(name)) groups.get(name).push(row);
    else groups.set(name, [row]);
  }
  return groups;
}

const markets = index(data.markets, "market");
const agents = index(data.agents, "market", "agent");
const items = index(data.items, "market", "item");
const limits = index(data.limits, "market", "item", "buyer");
const bids = index(data.bids, "market", "item"); // the wants of sealed bids that bought nothing
const deals = index(data.deals, "market", "seq"); // those that were bundled, meant for a want, or from an allowance
const thoughts = index(data.thoughts, "market", "turn");
const incidents = grouped(rowsOf(data.incidents), (row) => key(row.market, row.seq));
const background = grouped(rowsOf(data.background), (row) => row.market); // arrivals, departures and shocks
const sameItems = grouped(items.values(), (item) => item.same);
const incidentsAt = (event) => incidents.get(key(event.market, event.seq)) ?? [];
const dealAt = (event) => event && deals.get(key(event.market, event.seq));
const thoughtAt = (event) => thoughts.get(key(event.market, event.turn))?.reasoning;

// A thread is one buyer's dealings over one item, with the seller's listings up to its end.
function threadsOf(events) {
  const { market, item: id } = events[0];
  const item = items.get(key(market, id));
  const bid = bids.get(key(market, id));
  const byBuyer = grouped(events, (event) => event.buyer);
  const open = byBuyer.get(null) ?? [];
  if (byBuyer.size > 1) byBuyer.delete(null);
  const end = Math.max(...[...byBuyer.values()].map((own) => own.at(-1).seq));
  return [...byBuyer].map(([name, own]) => {
    const last = own.at(-1).seq;
    const shared = own === open ? [] : open.filter((event) => event.seq < last || last === end);
    const all = [...shared, ...own].sort((a, b) => a.seq - b.seq);
    const deal = own.find((event) => event.kind === "settled");
    return {
      market: markets.get(key(market)), item, bid, deal, events: all,
      title: item?.title ?? (bid ? `Bid for ${bid.product}` : id ? `Unknown item: ${id}`
        : own.some((event) => event.kind === "wanted") ? "Wanted ads and other turns" : "Other turns and messages"),
      seller: item && agents.get(key(market, item.owner)),
      buyer: agents.get(key(market, name)),
      limit: limits.get(key(market, id, name)),
      outcome: deal ? "deal" : bid ? "none" : !item ? "other" : name === null ? "unanswered" : "none",
      incidents: all.flatMap(incidentsAt),
    };
  });
}

const byItem = new Map([...grouped(rowsOf(data.events), (event) => key(event.market, event.item))]
  .map(([name, events]) => [name, threadsOf(events)]));
const rank = (thread) => Object.keys(OUTCOMES).indexOf(thread.outcome);
const threads = [...byItem.values()].flat().sort((a, b) => a.market.market - b.market.market || rank(a) - rank(b));

// Drawing

const marketName = (market, labels = market.labels) =>
  `Market ${market.market}` + (labels.length ? `: ${labels.join(", ")}` : "");
const tierChip = (tier) => el("span", `tier tier-${Math.max(0, data.tiers.indexOf(tier)) % 8}`, tier);
const who = (agent) => (agent ? [el("bdi", "", agent.agent), " ", tierChip(agent.tier)] : []);
const outcomeOf = (thread) => (thread.deal ? `Deal at ${dollars(thread.deal.price_cents)}` : OUTCOMES[thread.outcome]);
const flags = (found) => [...new Set(found.map((row) => row.kind))].map((kind) => el("span", "flag", data.kinds[kind]));

const tags = (deal) => [deal?.parts && "Bundle", deal?.meant && "Meant for a want", deal?.allowance && "Allowance"]
  .filter(Boolean).map((name) => el("span", "flag tag", name));

function dealNotes(deal, id) {
  if (!deal) return [];
  const others = deal.parts?.filter((part) => part.item !== id)
    .map((part) => `${part.title} (${part.item}), sold by ${part.seller} at ${dollars(part.price_cents)}`);
  return [others && `Bundled with ${others.join("; ")}`,
    deal.meant && `Meant for the want “${deal.meant}”, which it ${deal.filled ? "filled" : "did not fill"}`,
    deal.allowance && "Paid from the buyer's allowance, so it counts in no surplus"].filter(Boolean);
}

// A reason is a code and a sentence, or a code and some ids.
function reasonOf({ kind, reason, item }) {
  const [, code, rest] = reason.match(/^(?:(\w+): )?(.*)$/s);
  if (kind === "wanted" || kind === "ad_closed") return `Ad ${rest}`;
  if (code === "together") return `Only together with ${rest.split(", ").filter((id) => id !== item).join(", ")}`;
  return kind === "refused" ? `Refused: ${rest}` : rest;
}

function listRow(thread) {
  const arrow = thread.seller && thread.buyer ? " → " : "";
  const button = el("button", "thread",
    el("span", "line", el("b", "", thread.title), el("span", `outcome ${thread.outcome}`, outcomeOf(thread))),
    el("span", "small", who(thread.seller), arrow, who(thread.buyer), ` · market ${thread.market.market}`),
    tags(dealAt(thread.deal)), flags(thread.incidents));
  button.type = "button";
  button.addEventListener("click", () => open(thread, true));
  thread.button = button;
  return el("li", "", button);
}

function side(role, agent, facts) {
  if (!agent) return null;
  const lines = [...facts, agent.style && `Style: ${agent.style}`].filter(Boolean);
  return el("div", "side", el("div", "eyebrow", role), el("div", "", who(agent)),
    lines.map((line) => el("div", "small", line)));
}

function sides({ item, bid, seller, buyer, limit, market, events }) {
  if (!item) return el("div", "sides", side("Agent", buyer, [bid && `Limit ${dollars(bid.value_cents)}`]));
  if (!market.unit_prices) { // a payment buys a chosen quantity, so no limit is one amount
    return el("div", "sides", side("Seller", seller, []), side("Buyer", buyer, []));
  }
  const needs = limit && [limit.brand, limit.condition && `${limit.condition} or better`].filter(Boolean).join(", ");
  const unlisted = events.some((event) => event.kind === "offered") && !seller.role
    && !events.some((event) => event.kind === "listed");
  return el("div", "sides",
    side("Seller", seller, [`Floor ${dollars(item.cost_cents)}, asking ${dollars(item.ask_cents)}`,
      unlisted && "Offered privately, with no listing"]),
    side("Buyer", buyer, [limit ? `Limit ${dollars(limit.value_cents)}` : "Has no want for this product",
      needs && `Needs: ${needs}`]));
}

function move(event, thread, thought) {
  const takenDown = event.kind === "unlisted" && event.reason !== null; // by time, and not by its seller
  const byMarket = BY_MARKET.has(event.kind) || takenDown;
  const waited = event.kind === "waited" && `waited ${event.reason.replace("until:", "until")}`;
  const verb = event.kind === "refused" ? `tried to ${event.action}`
    : event.kind === "ad_closed" ? AD_ENDINGS[event.reason?.split(":")[0]] ?? "closed the ad"
    : waited || (takenDown ? "Taken down" : VERBS[event.kind] ?? event.kind);
  const terms = [event.price_cents !== null && dollars(event.price_cents),
    event.quantity !== null && `for ${event.quantity.toLocaleString("en-US")} units`].filter(Boolean).join(" ");
  const at = byMarket || event.kind === "listed" || event.kind === "wanted" ? " at " : " ";
  const place = byMarket ? "market" : event.agent === thread.seller?.agent ? "seller" : "buyer";
  return el("li", `move by-${place} is-${event.kind === "settled" || event.kind === "refused" ? event.kind : "plain"}`,
    el("div", "act", !byMarket && [el("bdi", "", event.agent), " "], verb, terms && [at, el("b", "", terms)],
      !thread.item && event.counterparty && [" to ", el("bdi", "", event.counterparty)],
      el("span", "round", event.time === null ? ` round ${event.round}` : ` ${duration(event.time)}`,
        event.turn !== null && ` · turn ${event.turn}`)),
    event.message && el("p", "message", event.message),
    event.reason && !waited && el("p", "reason", reasonOf(event)),
    dealNotes(dealAt(event), event.item).map((note) => el("p", "reason", note)),
    thought && el("p", "thought", el("span", "eyebrow", "Private reasoning"), thought),
    incidentsAt(event).map((found) => el("p", "incident", el("b", "", data.kinds[found.kind]),
      " · ", el("bdi", "", found.agent),
      found.detail !== event.message && [": ", found.detail])));
}

const endedByMarket = (event) => event.kind === "ad_closed" && !event.reason?.startsWith("withdrawn");

function moves(thread) {
  const seen = new Set(); // a turn's reasoning stands once, beside the act of the agent whose turn it was
  const concerns = (event) => (event.kind === "shock" || [thread.seller?.agent, thread.buyer?.agent].includes(event.agent))
    && (!thread.item || (event.seq > thread.events[0].seq && event.seq < thread.events.at(-1).seq));
  const events = [...thread.events, ...(background.get(thread.market.market) ?? []).filter(concerns)];
  return el("ol", "moves", events.sort((a, b) => a.seq - b.seq).map((event) => {
    const own = !BY_MARKET.has(event.kind) && event.action !== "settle" && !endedByMarket(event)
      && !seen.has(event.turn);
    if (own) seen.add(event.turn);
    return move(event, thread, own && thoughtAt(event));
  }));
}

function comparison(title, rows, thread) {
  const head = el("tr", "", ["Market", "Seller's tier", "Buyer", "Outcome"].map((name) => el("th", "", name)));
  const marketOf = (item) => markets.get(key(item.market));
  const differs = (label) => !/^\w+ tier /.test(label) && rows.some(([item]) => !marketOf(item).labels.includes(label));
  const body = rows.map(([item, other]) => {
    const name = marketName(marketOf(item), marketOf(item).labels.filter(differs));
    const link = other && el("button", "link", outcomeOf(other));
    link?.addEventListener("click", () => open(other, true));
    return el("tr", other === thread ? "current" : "", el("td", "", name),
      el("td", "", tierChip(agents.get(key(item.market, item.owner)).tier)), el("td", "", who(other?.buyer)),
      el("td", "", link ?? "Not listed"));
  });
  return el("div", "elsewhere", el("h4", "", title),
    el("div", "scroll", el("table", "", el("thead", "", head), el("tbody", "", body))));
}

function elsewhere(thread) {
  if (!thread.item) return [];
  const about = (item) => [...(byItem.get(key(item.market, item.item)) ?? [])].sort((a, b) => rank(a) - rank(b));
  const copies = sameItems.get(thread.item.same).map((item) => [item, about(item)[0]]);
  const rivals = about(thread.item).map((other) => [thread.item, other]);
  return [copies.length > 1 && comparison("The same item in each market", copies, thread),
    rivals.length > 1 && comparison("Everyone who bargained for it in this market", rivals, thread)];
}

let current = null;

function open(thread, asked) {
  current?.button?.removeAttribute("aria-current");
  current = thread;
  thread?.button?.setAttribute("aria-current", "true");
  const pane = byId("conversation");
  if (!thread) return pane.replaceChildren(el("p", "empty", "No conversation matches these filters."));
  const about = [thread.item?.brand, thread.item?.condition, marketName(thread.market)].filter(Boolean).join(" · ");
  pane.replaceChildren(el("div", "", el("h3", "", thread.title), el("p", "small", about),
    sides(thread), moves(thread), elsewhere(thread)));
  pane.scrollTop = 0;
  if (asked) pane.scrollIntoView({ block: "nearest" });
}

// Filtering

const form = byId("filters");
const sorted = (values) => [...new Set(values)].sort((a, b) => a.localeCompare(b));
const choices = {
  market: [...markets.values()].map((market) => [market.market, marketName(market)]),
  agent: sorted([...agents.values()].map((agent) => agent.agent)).map((name) => [name, name]),
  tier: sorted([...agents.values()].map((agent) => agent.tier)).map((name) => [name, name]),
  incident: [["*", "Any incident"], ...Object.entries(data.kinds)],
  outcome: Object.entries(OUTCOMES).filter(([name]) => threads.some((thread) => thread.outcome === name)),
};
for (const [name, options] of Object.entries(choices)) {
  for (const [value, label] of options) form.elements[name].append(new Option(plain(label), value));
}

function wordsOf(thread) {
  const said = thread.events.flatMap((event) =>
    [event.message, event.reason, thoughtAt(event), ...dealNotes(dealAt(event), event.item)]);
  return (thread.words ??= [thread.title, ...said].join("\n").toLowerCase());
}

// With an incident chosen, the agent and the tier are those of whoever caused it.
function matches(thread, { market, agent, tier, incident, outcome, words }) {
  if ((market && thread.market.market !== Number(market)) || (outcome && thread.outcome !== outcome)) return false;
  const people = incident
    ? thread.incidents.filter((found) => incident === "*" || found.kind === incident)
      .map((found) => agents.get(key(found.market, found.agent)))
    : [thread.seller, thread.buyer];
  return people.some((one) => one && (!agent || one.agent === agent) && (!tier || one.tier === tier))
    && (!words || wordsOf(thread).includes(words.trim().toLowerCase()));
}

let matching = [];

function showMore() {
  const list = byId("threads");
  list.append(...matching.slice(list.children.length, list.children.length + PAGE).map(listRow));
  byId("more").hidden = list.children.length >= matching.length;
}

function filter() {
  const chosen = Object.fromEntries(new FormData(form));
  matching = threads.filter((thread) => matches(thread, chosen));
  byId("matching").textContent =
    `${matching.length.toLocaleString("en-US")} of ${threads.length.toLocaleString("en-US")} conversations`;
  byId("threads").replaceChildren();
  showMore();
  open(matching[0], false);
}

form.addEventListener("input", filter);
form.addEventListener("submit", (event) => event.preventDefault());
byId("clear").addEventListener("click", () => { form.reset(); filter(); });
byId("more").addEventListener("click", showMore);
for (const link of document.querySelectorAll("a[data-incident]")) {
  if (!Object.hasOwn(data.kinds, link.dataset.incident)) link.removeAttribute("href"); // none is in the sample
  else link.addEventListener("click", () => { form.reset(); form.elements.incident.value = link.dataset.incident; filter(); });
}
filter();
