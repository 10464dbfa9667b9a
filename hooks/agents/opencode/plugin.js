// Compass's plugin for OpenCode, which passes each event to the hook command below.
// `compass install --agent opencode` writes this file, and overwrites any change to it.
import { spawn, spawnSync } from "node:child_process"

const COMMAND = "the hook command"
const UNCHECKED = "Compass can't check this session: OpenCode's /api/session routes skip plugins."
const INSTANCES = (globalThis[Symbol.for("compass.instances")] ??= new WeakSet())

export const Compass = async ({ client, directory }) => {
  // The user's copy and the project's are both loaded, with the same client. One is enough.
  if (INSTANCES.has(client)) return {}
  INSTANCES.add(client)

  const attended = !process.argv.includes("run")
  const parents = new Map()
  const sessions = new Map()
  let servers = []

  const stateOf = (id) => {
    if (!sessions.has(id)) sessions.set(id, { checks: new Set(), news: [], interruptions: 0 })
    return sessions.get(id)
  }

  // A subagent is a session with a parent.
  const rootOf = async (id) => {
    if (!parents.has(id)) {
      const { data } = await client.session.get({ path: { id } })
      if (!data) throw new Error(`Compass could not look up OpenCode's session ${id}.`)
      parents.set(id, data.parentID)
    }
    return parents.get(id) ? rootOf(parents.get(id)) : id
  }

  const payloadOf = (fields) => JSON.stringify({ directory, attended, servers, ...fields })

  const show = (message) => {
    if (attended) client.tui.showToast({ body: { message, variant: "warning", duration: 10000 } })
    if (!attended || process.argv.includes("serve")) console.error(message)
  }

  const heed = (printed, state) => {
    const reply = printed ? JSON.parse(printed) : {}
    if (reply.systemMessage) show(reply.systemMessage)
    if (reply.context) state.news.push(reply.context)
    return reply
  }

  const tell = (fields, state) =>
    new Promise((resolve, reject) => {
      const hook = spawn("/bin/sh", ["-c", COMMAND], { stdio: ["pipe", "pipe", "ignore"] })
      const printed = []
      if (fields.hook === "tool.execute.before") state.checks.add(hook)
      hook.stdout.on("data", (chunk) => printed.push(chunk))
      hook.stdin.on("error", () => {}) // a hook that has gone reads nothing, and says so
      hook.on("error", reject)
      hook.on("close", (status) => {
        state.checks.delete(hook)
        if (status === 0) resolve(Buffer.concat(printed).toString())
        else reject(new Error("Compass's check of this call was cut short. Nothing was written."))
      })
      hook.stdin.end(payloadOf(fields))
    }).then((printed) => heed(printed, state))

  const report = async (hook, input, output, more) => {
    const root = await rootOf(input.sessionID)
    const state = stateOf(input.sessionID)
    const compacted = state.wasCompacted && hook !== "tool.execute.before"
    if (compacted) state.wasCompacted = false
    return tell({ hook, root, input, compacted, ...more, output }, state)
  }

  const abort = async (id) => client.session.abort({ path: { id: await rootOf(id) } })

  const takeNews = (state) => state.news.splice(0).join("\n\n")

  // OpenCode would still run a call whose check ends after the user has stopped the turn.
  const interrupt = (state) => {
    state.interruptions += 1
    for (const hook of state.checks) hook.kill()
  }

  const endTurn = async (event, id, state) => {
    const { turn, text, wasAborted, isContinuing } = state
    Object.assign(state, { turn: undefined, text: "", wasAborted: false, isContinuing: false })
    if (!turn) return
    const fields = { hook: "event", root: id, text, wasAborted, isContinuing, ...event }
    if (!attended) {
      // `opencode run` exits now. It doesn't wait for its plugins, and takes no further turn.
      for (const type of [event.type, "exit"]) {
        const options = { input: payloadOf({ ...fields, type }), encoding: "utf8" }
        const { goOn } = heed(spawnSync("/bin/sh", ["-c", COMMAND], options).stdout, state)
        if (goOn) console.error(goOn)
      }
      return
    }
    const { goOn } = await tell(fields, state)
    if (!goOn) return
    Object.assign(state, { turn, isContinuing: true })
    const body = { ...state.setup, parts: [{ type: "text", text: goOn }] }
    await client.session.promptAsync({ path: { id }, body })
  }

  // A session that is driven through `/api/session` runs no plugin's hooks, but has events.
  const warnOfUnchecked = (state) => {
    if (!state.setup && !state.isWarned) show(UNCHECKED)
    state.isWarned = true
  }

  // OpenCode ends no session. The work of one that the user has left would count as in progress.
  const endIdleSessions = async (except) => {
    for (const [id, state] of sessions) {
      if (id === except || !state.setup || state.turn || parents.get(id)) continue
      state.setup = undefined
      await tell({ hook: "event", root: id, type: "exit" }, state)
    }
  }

  const ignore = () => {} // an error anywhere but before a call would fail the whole turn

  return {
    config: async (config) => {
      servers = Object.keys(config.mcp ?? {}).map((name) => name.replace(/[^\w-]/g, "_"))
    },

    "chat.message": async (input, output) => {
      const { sessionID } = input
      const { id, agent, model } = output.message
      const state = stateOf(sessionID)
      const first = !state.setup
      state.setup = { agent, model }
      if ((await rootOf(sessionID).catch(ignore)) !== sessionID) return
      state.turn ??= id
      if (first) await endIdleSessions(sessionID).catch(ignore)
      const parts = output.parts.filter((part) => part.type === "text")
      await report("chat.message", input, { parts }, { turn: state.turn, first }).catch(ignore)
      const text = takeNews(state)
      if (!text) return
      const part = { id: `prt_${id.slice(4)}compass`, sessionID, messageID: id }
      output.parts.push({ ...part, type: "text", text, synthetic: true })
    },

    "tool.execute.before": async (input, output) => {
      const state = stateOf(input.sessionID)
      const { interruptions } = state
      const reply = await report("tool.execute.before", input, output)
      if (reply.abort) await abort(input.sessionID)
      if (reply.deny) throw new Error([reply.deny, takeNews(state)].join("\n\n").trim())
      if (state.interruptions !== interruptions) {
        throw new Error("The turn ended while Compass checked this call. Nothing was written.")
      }
    },

    "tool.execute.after": async (input, output) => {
      const reply = await report("tool.execute.after", input, output).catch(ignore)
      const state = stateOf(input.sessionID)
      if (state.news.length && typeof output?.output === "string") {
        output.output += `\n\n${takeNews(state)}`
      } else if (state.news.length && Array.isArray(output?.content)) {
        output.content.push({ type: "text", text: takeNews(state) })
      }
      if (reply?.abort) await abort(input.sessionID).catch(ignore)
    },

    "experimental.text.complete": async ({ sessionID }, { text }) => {
      stateOf(sessionID).text = text
    },

    event: async ({ event }) => {
      const { type, properties } = event
      if (type === "session.created") parents.set(properties.info.id, properties.info.parentID)
      if (type === "session.compacted") stateOf(properties.sessionID).wasCompacted = true
      if (type === "session.next.prompted") warnOfUnchecked(stateOf(properties.sessionID))
      if (type !== "session.error" && type !== "session.idle") return
      const state = stateOf(properties.sessionID)
      interrupt(state)
      if (type === "session.error") state.wasAborted = true
      else await endTurn(event, properties.sessionID, state).catch(ignore)
    },
  }
}
