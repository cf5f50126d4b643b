"""Whole responses, cut into chunks as each provider streams them."""

import json


def pieces(text):
    return [text[at : at + 7] for at in range(0, len(text), 7)]


def openai_chat(response):
    choice = response["choices"][0]
    message = choice["message"]
    deltas = [{"role": "assistant", "content": ""}]
    deltas += [{key: each} for key in ("reasoning_content", "content") for each in pieces(message.get(key) or "")]
    for index, call in enumerate(message.get("tool_calls", [])):
        deltas.append({"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]})
        for each in pieces(call["function"]["arguments"]):
            deltas.append({"tool_calls": [{"index": index, "function": {"arguments": each}}]})
    head = {key: response[key] for key in ("id", "created", "model")} | {"object": "chat.completion.chunk"}
    choices = [{"delta": delta} for delta in deltas] + [{"delta": {}, "finish_reason": choice["finish_reason"]}]
    return [head | {"choices": [each | {"index": 0}]} for each in choices] + [
        head | {"choices": [], "usage": response["usage"]}
    ]


def openai_responses(response):
    usage = response["usage"] | {
        "total_tokens": sum(response["usage"].values()),
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    response = response | {"usage": usage, "created_at": 1, "status": "completed"}
    events = [("created", {"response": response | {"output": [], "status": "in_progress", "usage": None}})]
    for index, item in enumerate(response["output"]):
        place = {"output_index": index, "item_id": item["id"]}
        empty = {key: type(item[key])() for key in ("content", "arguments") if key in item}
        events.append(("output_item.added", {"output_index": index, "item": item | empty}))
        for part in item.get("content", []):
            place |= {"content_index": 0}
            events.append(("content_part.added", place | {"part": part | {"text": ""}}))
            events += [("output_text.delta", place | {"delta": each}) for each in pieces(part["text"])]
        events += [
            ("function_call_arguments.delta", place | {"delta": each}) for each in pieces(item.get("arguments", ""))
        ]
        events.append(("output_item.done", {"output_index": index, "item": item}))
    events.append(("completed", {"response": response}))
    return [{"type": f"response.{kind}", "sequence_number": n} | event for n, (kind, event) in enumerate(events)]


def anthropic(response):
    start = response | {"content": [], "stop_reason": None, "usage": response["usage"] | {"output_tokens": 1}}
    events = [{"type": "message_start", "message": start}, {"type": "ping"}]
    for index, block in enumerate(response["content"]):
        growing = [key for key in ("text", "thinking", "signature", "input") if key in block]
        empty = {key: type(block[key])() for key in growing}
        events.append({"type": "content_block_start", "index": index, "content_block": block | empty})
        for key in growing:
            if key == "input":
                deltas = [{"type": "input_json_delta", "partial_json": each} for each in pieces(json.dumps(block[key]))]
            else:
                deltas = [
                    {"type": f"{key}_delta", key: each}
                    for each in ([block[key]] if key == "signature" else pieces(block[key]))
                ]
            events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    end = {
        "delta": {"stop_reason": response["stop_reason"]},
        "usage": {"output_tokens": response["usage"]["output_tokens"]},
    }
    return [*events, {"type": "message_delta"} | end, {"type": "message_stop"}]


def gemini(response):
    parts = []
    for part in response["candidates"][0]["content"]["parts"]:
        *early, last = pieces(part.get("text", "")) or [None]
        parts += [{"text": each} for each in early] + [part if last is None else part | {"text": last}]
    chunks = [{"candidates": [{"content": {"role": "model", "parts": [part]}}]} for part in parts]
    chunks[-1]["candidates"][0]["finishReason"] = "STOP"
    chunks[-1]["usageMetadata"] = response["usageMetadata"]
    return chunks


def chunks_of(form, response):
    return globals()[form](response)


def events_of(form, response):
    end = "\r\n" if form == "gemini" else "\n"
    named = [
        (f"event: {each['type']}{end}" if "type" in each else "", json.dumps(each, ensure_ascii=False))
        for each in chunks_of(form, response)
    ]
    return [
        f"{name}data: {data}{end}{end}".encode() for name, data in named + [("", "[DONE]")] * (form == "openai_chat")
    ]
