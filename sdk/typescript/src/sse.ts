/** A server-sent event. A heartbeat has neither part. */
export interface Frame {
  id?: string;
  data?: string;
}

/** Cuts a stream's bytes into frames. One that is cut short is never given out. */
export class FrameReader {
  readonly #decoder = new TextDecoder();
  #line = "";
  #frame: Frame = {};

  *push(bytes: Uint8Array): Generator<Frame> {
    const lines = this.#decoder.decode(bytes, { stream: true }).split("\n");
    lines[0] = this.#line + lines[0];
    this.#line = lines.pop() ?? "";
    for (const line of lines) {
      const [, field, value = ""] = /^(id|data): ?(.*?)\r?$/s.exec(line) ?? [];
      if (field === "id") {
        this.#frame.id = value;
      } else if (field === "data") {
        this.#frame.data = this.#frame.data === undefined ? value : `${this.#frame.data}\n${value}`;
      } else if (line === "" || line === "\r") {
        yield this.#frame;
        this.#frame = {};
      }
    }
  }
}
