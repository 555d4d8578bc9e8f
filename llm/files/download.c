#include "download.h"

#include "core/support/report.h"
#include "llm/base/file.h"
#include "llm/base/text.h"

#include <ctype.h>
#include <curl/curl.h>
#include <openssl/evp.h>

enum { LONGEST_JSON = 32 << 20, PATIENCE_SECONDS = 30, MOST_ATTEMPTS = 5, LONGEST_TOKEN = 2048 };

// One request. Its body goes to `output` if there is one, and else to `text`.
typedef struct transfer {
    const char *url;
    uint64_t limit; // of the whole body
    file_output *output;
    text_buffer text;
    const char *task;
    const hone_listener *listener;
    hone_error *error;
    bool stopped; // by one of the callbacks, which set the error
    CURLcode result;
} transfer;

static uint64_t received(const transfer *job) {
    return job->output ? file_output_size(job->output) : job->text.count;
}

static size_t receive(char *bytes, size_t one, size_t count, void *user) {
    (void)one;
    transfer *job = user;
    if (count > job->limit - received(job))
        job->stopped = !HONE_FAIL(job->error, HONE_IO, "%s is longer than it should be", job->url);
    else if (job->output)
        job->stopped = !file_output_write(job->output, bytes, count, job->error);
    else
        job->stopped = !text_append(&job->text, bytes, count, job->error);
    return job->stopped ? 0 : count;
}

// libcurl calls this while it waits too, so a stalled download can be cancelled.
static int tick(void *user, curl_off_t total, curl_off_t done, curl_off_t total_sent, curl_off_t sent) {
    (void)total, (void)done, (void)total_sent, (void)sent;
    transfer *job = user;
    job->stopped |= !report_progress(job->listener, job->task, received(job), job->limit, job->error);
    return job->stopped;
}

// libcurl leaves this header out once a redirect leads to another host or port.
static bool authorise(struct curl_slist **headers, hone_error *error) {
    const char *token = getenv("HF_TOKEN");
    char header[LONGEST_TOKEN + 32] = "Authorization: Bearer ", more;
    int words = token ? sscanf(token, "%2048s %c", header + strlen(header), &more) : 0;
    if (words > 1)
        return HONE_FAIL(error, HONE_INVALID, "HF_TOKEN must be one word");
    return words < 1 || (*headers = curl_slist_append(NULL, header)) || out_of_memory(error);
}

static bool explain(const transfer *job, CURL *curl, const char *detail) {
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    if (job->result != CURLE_HTTP_RETURNED_ERROR)
        return HONE_FAIL(job->error, HONE_IO, "cannot fetch %s: %s", job->url,
                         *detail ? detail : curl_easy_strerror(job->result));
    bool refused = status == 401 || status == 403 || status == 404;
    return HONE_FAIL(job->error, refused ? HONE_INVALID : HONE_IO,
                     "cannot fetch %s: the server answered %ld; %s", job->url, status,
                     refused ? "check the name, and for a private or gated model set HF_TOKEN"
                             : "try again later");
}

static bool perform(transfer *job) {
    struct curl_slist *headers = NULL;
    char detail[CURL_ERROR_SIZE] = "";
    const char *certificates = getenv("SSL_CERT_FILE");
    CURL *curl = curl_easy_init();
    job->stopped = !(curl || out_of_memory(job->error)) || !authorise(&headers, job->error);
    if (!job->stopped) {
        curl_easy_setopt(curl, CURLOPT_URL, job->url);
        curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
        curl_easy_setopt(curl, CURLOPT_USERAGENT, "hone/" HONE_VERSION);
        curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
        curl_easy_setopt(curl, CURLOPT_MAXREDIRS, 10L);
        curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
        curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
        curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)PATIENCE_SECONDS);
        curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
        curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, 4L * PATIENCE_SECONDS);
        curl_easy_setopt(curl, CURLOPT_RESUME_FROM_LARGE, (curl_off_t)received(job));
        curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail);
        curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
        curl_easy_setopt(curl, CURLOPT_WRITEDATA, job);
        curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, tick);
        curl_easy_setopt(curl, CURLOPT_XFERINFODATA, job);
        curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
        if (certificates && *certificates)
            curl_easy_setopt(curl, CURLOPT_CAINFO, certificates);
        job->result = curl_easy_perform(curl);
    }
    bool ok = !job->stopped && (job->result == CURLE_OK || explain(job, curl, detail));
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
    return ok;
}

cJSON *download_json(const char *url, hone_error *error) {
    transfer job = {url, LONGEST_JSON, .error = error};
    bool ok = text_append(&job.text, "", 0, error) && perform(&job);
    cJSON *json = ok ? json_parse(job.text.items, job.text.count, url, 1, error) : NULL;
    free(job.text.items);
    return json;
}

static bool has_checksum(file_mapping contents, const char *expected) {
    bool git = strlen(expected) == 40;
    char text[2 * EVP_MAX_MD_SIZE + 1];
    size_t preamble = git ? (size_t)snprintf(text, sizeof text, "blob %zu", contents.size) + 1 : 0;
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned length = 0;
    EVP_MD_CTX *hash = EVP_MD_CTX_new();
    bool ok = hash && EVP_DigestInit(hash, git ? EVP_sha1() : EVP_sha256()) &&
              EVP_DigestUpdate(hash, text, preamble) &&
              EVP_DigestUpdate(hash, contents.data, contents.size) && EVP_DigestFinal(hash, digest, &length);
    EVP_MD_CTX_free(hash);
    for (size_t i = 0; i < length; i++)
        snprintf(text + 2 * i, 3, "%02x", digest[i]);
    return ok && !strcmp(text, expected);
}

// Asks again for as long as each attempt brings something, or the server cannot resume.
static bool fetch_rest(transfer *job) {
    for (int attempt = 1;; attempt++) {
        uint64_t before = received(job);
        if (before >= job->limit || perform(job))
            return true;
        bool cannot_resume = job->result == CURLE_RANGE_ERROR;
        if (job->stopped || attempt == MOST_ATTEMPTS || (received(job) == before && !cannot_resume) ||
            (cannot_resume && !file_output_restart(job->output, job->error)))
            return false;
    }
}

static bool fetch_checked(transfer *job, const char *checksum) {
    // Bytes from an earlier run may be the bad ones, and then a fresh start is worth a try.
    for (int attempts = received(job) ? 2 : 1; attempts; attempts--) {
        file_mapping contents = {0};
        if (!fetch_rest(job) || !file_output_map(job->output, &contents, job->error))
            return false;
        bool sound = contents.size == job->limit && has_checksum(contents, checksum);
        file_unmap(&contents);
        if (sound)
            return file_output_commit(job->output, job->error);
        if (!file_output_restart(job->output, job->error))
            return false;
    }
    return HONE_FAIL(job->error, HONE_IO, "%s arrived with the wrong size or checksum; try again", job->url);
}

static bool append_escaped(text_buffer *url, const char *path, hone_error *error) {
    bool ok = true;
    for (; ok && *path; path++) {
        unsigned char byte = (unsigned char)*path;
        ok = byte < 0x80 && (isalnum(byte) || strchr("/._-", byte)) ? text_append(url, path, 1, error)
                                                                    : text_printf(url, error, "%%%02X", byte);
    }
    return ok;
}

bool download_file(const char *folder_url, const remote_file *file, const char *path,
                   const hone_listener *listener, hone_error *error) {
    text_buffer url = {0};
    char task[256];
    snprintf(task, sizeof task, "downloading %s", file_base_name(file->name));
    transfer job = {.limit = file->size, .task = task, .listener = listener, .error = error};
    bool ok = text_printf(&url, error, "%s/", folder_url) && append_escaped(&url, file->name, error) &&
              (job.output = file_output_resume(path, error));
    job.url = url.items;
    // Another process may have finished it while this one waited.
    ok = ok && (file_exists(path) || fetch_checked(&job, file->checksum));
    file_output_free(job.output);
    free(url.items);
    return ok;
}
