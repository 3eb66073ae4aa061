// What the agent sends, as `agent/src/report` and `agent/src/ui` make it.

/** Since 1970 for footage with a clock, and from its start for any other. */
type Millis = number;
type Span = { start: Millis; end: Millis };
type PictureId = number;
type Place = { source: string; id: string };

interface Frame {
  at: Millis;
  picture: PictureId;
  aspect: number;
  /** What the picture shows: x, y, width and height, as shares of the whole frame. */
  crop: number[] | null;
  sharp: [PictureId, number] | null;
  score: number;
  probability: number | null;
  verdict: boolean | null;
}

interface Card {
  during: Span;
  confidence: number;
  /** Its position in the lane's frames. */
  frame: number | null;
  said: string | null;
}

interface Lane extends Place {
  name: string;
  has_clock: boolean;
  extent: Span;
  belief: [Millis, number][];
  change: Span[];
  unseen: Span[];
  unrecorded: Span[];
  frames: Frame[];
  hits: Card[];
  near_misses: Card[];
}

interface Closing {
  found: string;
  doubt: string;
  cost: string;
  unreached: Unreached[];
  skipped: (Unreached & { name: string })[];
}

type Unreached = { source: string; reason: string };

interface Exhibit {
  /** Tells one question on the page from the next. */
  inquiry: number;
  question: string;
  is_ranking: boolean;
  lanes: Lane[];
  closing: Closing | null;
  asking: PictureId[];
  draft: string | null;
}

/** An instant of a video, with the frame that is held of it and the card that it is part of. */
interface Spot {
  lane: Lane;
  at: Millis;
  frame: Frame | null;
  card: Card | null;
}

/** Gives a stored picture's address, or null if it is gone. */
type Pictures = (id: PictureId) => Promise<string | null>;

type Cost = { frames: number; bytes: number };
type Price = { usual: number; most: number };

interface Camera extends Place {
  name: string;
  extent: Span;
  has_clock: boolean;
  aspect: number;
}

interface Setup {
  sources: string[];
  cameras: Camera[];
  is_listed: boolean;
  concepts: string[];
  prices: Record<"listing" | "frame" | "sharp" | "quote", Price>;
}

interface Status {
  is_going: boolean;
  is_halted: boolean;
  /** With something else that spends. */
  is_busy: boolean;
  failure: string | null;
  /** The sources that are being waited for. */
  silent: Unreached[];
  meter: {
    spent: Cost;
    limit: { frames?: number | null; bytes?: number | null };
    /** Used and allowed, under a deadline. */
    seconds: [number, number] | null;
  } | null;
  /** All that the page has spent, by purpose. */
  tab: Record<string, Cost>;
  clip_bytes: number;
  /** Counts the changes to the exhibit. */
  version: number;
}

type Subject = { phrase: string } | { concept: string } | { picture: { name: string; base64: string } };

interface Ask {
  subject: Subject;
  is_ranking: boolean;
  trust: string;
  cameras: Place[];
  from: string;
  to: string;
  region: string;
}

interface Quoted {
  name: string;
  quote: {
    bytes: number;
    other_bytes: number;
    duration_s: number;
    width: number;
    height: number;
    codec: string;
    re_encoded_since?: string | null;
    bucket_bytes?: number;
    plays_in_browsers: boolean;
    sound: "none" | "copied" | "re-encoded";
  };
  /** Null if it was fetched before. */
  price: Price | null;
  path: string;
}

type Nothing = Record<string, never>;

/** Each order's details, and its answer. */
interface Orders {
  setup: [Nothing, Setup];
  status: [Nothing, Status];
  exhibit: [Nothing, Exhibit];
  stop: [Nothing, null];
  similar: [{ picture: PictureId }, PictureId[] | null];
  judge: [{ inquiry: number; picture: PictureId; verdict: boolean | null; passed: PictureId[] }, null];
  save: [{ name: string; replace: boolean }, boolean];
  export: [{ format: string | null }, string];
  backdrop: [{ video: Place }, PictureId | null];
  requote: [{ name: string }, Quoted];
  stop_clip: [Nothing, null];

  search: [{ ask: Ask; budget: string }, null];
  carry_on: [{ budget: string }, null];
  list: [Nothing, Unreached[]];
  frame: [{ video: Place; at: Millis; step: number }, Millis];
  sharpen: [{ pictures: PictureId[] }, null];
  buy_backdrop: [{ video: Place }, PictureId];
  quote: [{ video: Place; during: Span; small: boolean }, Quoted];
  clip: [{ name: string }, null];
}
