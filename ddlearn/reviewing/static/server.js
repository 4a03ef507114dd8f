// Requests to the server. Each rejects with a message that can be shown as it is.

export async function request(path, options) {
  const response = await fetch(path, options).catch(() => {
    const message = "The server does not answer. Start ddlearn review again, and open its link.";
    throw Object.assign(new Error(message), { isUnanswered: true });
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

const post = (name, values) =>
  request(`api/${name}`, { method: "POST", body: JSON.stringify(values) });

/** Run one of the site's actions, and return its result. */
export async function call(name, values = {}) {
  return (await post(name, values)).json();
}

/** Run an action that returns a file, and have the browser save it. */
export async function download(name, values = {}) {
  const response = await post(name, values);
  const link = document.createElement("a");
  link.download = response.headers.get("Content-Disposition").split('"')[1];
  link.href = URL.createObjectURL(await response.blob());
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
