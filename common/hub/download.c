#include "common/hub/download.h"

#include "common/byte_size.h"
#include "common/files.h"
#include "common/hub/leftovers.h"
#include "common/status_line.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { CHUNK_BYTES = 1 << 16 };

typedef struct {
    const Download *download;
    int file;
    GChecksum *checksum;
    HttpReply reply;
    bool receiving; // this reply's body
    char *version;
    int64_t received, size;
    StatusLine line;
} Transfer;

static void show_progress(Transfer *transfer, bool last) {
    const Download *download = transfer->download;
    if (download->quiet || (!last && !status_line_is_due(&transfer->line, seconds_now())))
        return;
    g_autofree char *received = format_bytes((double)transfer->received);
    g_autofree char *size = format_bytes((double)MAX(transfer->size, transfer->received));
    g_autofree char *text = g_strdup_printf("Downloading %s: %s%s%s", download->name, received,
                                            transfer->size < 0 ? "" : " of ", transfer->size < 0 ? "" : size);
    status_line_show(&transfer->line, -1, text, last);
}

static bool cannot_write(const Download *download, GError **error) {
    return bad_input(error, "cannot write %s: %s (%s moves the cache)", download->blob, g_strerror(errno),
                     download->from_web ? "XDG_CACHE_HOME" : "HF_HOME");
}

static GChecksum *new_checksum(const Download *download) {
    if (is_hex(download->etag, SHA256_DIGITS))
        return g_checksum_new(G_CHECKSUM_SHA256);
    if (!is_hex(download->etag, SHA1_DIGITS) || download->size < 0)
        return NULL;
    GChecksum *checksum = g_checksum_new(G_CHECKSUM_SHA1);
    g_autofree char *header = g_strdup_printf("blob %" G_GINT64_FORMAT, download->size);
    g_checksum_update(checksum, (const guchar *)header, (gssize)strlen(header) + 1);
    return checksum;
}

// A reply goes on where the last one stopped, or starts the file again.
static bool begin_body(Transfer *transfer, GError **error) {
    const HttpReply *reply = &transfer->reply;
    transfer->receiving = true;
    if (reply->start != 0)
        return (reply->start == transfer->received &&
                (transfer->checksum || g_strcmp0(reply->version, transfer->version) == 0)) ||
               run_failure(error, "the server did not go on with the same file; run again to retry");
    transfer->received = 0;
    transfer->size = transfer->download->size >= 0 ? transfer->download->size : reply->size;
    g_free(transfer->version);
    transfer->version = g_strdup(reply->version);
    g_checksum_free(transfer->checksum);
    transfer->checksum = new_checksum(transfer->download);
    return lseek(transfer->file, 0, SEEK_SET) == 0 || cannot_write(transfer->download, error);
}

static bool receive(const char *bytes, size_t length, void *data, GError **error) {
    Transfer *transfer = data;
    if (!transfer->receiving && !begin_body(transfer, error))
        return false;
    transfer->received += (int64_t)length;
    if (transfer->size >= 0 && transfer->received > transfer->size)
        return run_failure(error, "the server sent more than the size that it announced");
    if (transfer->checksum)
        g_checksum_update(transfer->checksum, (const guchar *)bytes, (gssize)length);
    if (!write_all(transfer->file, bytes, length))
        return cannot_write(transfer->download, error);
    show_progress(transfer, false);
    return true;
}

static bool refuse_status(long status, GError **error) {
    if (status == 401 || status == 403)
        return bad_input(error, "the server refuses access (HTTP status %ld)", status);
    if (status == 404 || status == 410)
        return bad_input(error, "the server has no such file (HTTP status %ld)", status);
    return run_failure(error, "the server answered with HTTP status %ld", status);
}

static bool attempt(Http *http, Transfer *transfer, GError **error) {
    const Download *download = transfer->download;
    // With nothing to show that it is still the same file, two halves could come from two versions.
    bool resumable = transfer->checksum || transfer->version;
    HttpRequest request = {download->url,     receive,
                           transfer,          resumable ? transfer->received : 0,
                           transfer->version, download->from_web && !*download->etag};
    transfer->receiving = false;
    if (!http_request(http, &request, &transfer->reply, error))
        return false;
    if (transfer->reply.status != 200 && transfer->reply.status != 206)
        return refuse_status(transfer->reply.status, error);
    return transfer->receiving || begin_body(transfer, error);
}

// A server that was never reached is not tried again, so a host with no network fails at once.
static bool worth_retrying(const Transfer *transfer) {
    const HttpReply *reply = &transfer->reply;
    return reply->broken ? reply->status || transfer->received : http_is_busy(reply);
}

static bool receive_all(Http *http, Transfer *transfer, GError **error) {
    int64_t furthest = 0;
    for (int failures = 0;; failures++) {
        g_autoptr(GError) failure = NULL;
        if (attempt(http, transfer, &failure))
            return true;
        failures = transfer->received > furthest ? 0 : failures;
        furthest = MAX(furthest, transfer->received);
        if (failures == HTTP_RETRIES || !worth_retrying(transfer)) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return false;
        }
        g_usleep((gulong)HTTP_FIRST_PAUSE << failures);
    }
}

static bool verify(const Transfer *transfer, GError **error) {
    const Download *download = transfer->download;
    if (transfer->size >= 0 && transfer->received != transfer->size)
        return run_failure(error,
                           "got %" G_GINT64_FORMAT " of %" G_GINT64_FORMAT " bytes; run again to retry",
                           transfer->received, transfer->size);
    const char *found = transfer->checksum ? g_checksum_get_string(transfer->checksum) : download->etag;
    if (download->from_web)
        return check_sha256(found, download->etag, error);
    return strcmp(found, download->etag) == 0 ||
           run_failure(error, "the content does not match the hub's checksum; run again to retry");
}

// Counts what the file holds already as received.
static void take_stock(Transfer *transfer) {
    guchar chunk[CHUNK_BYTES];
    for (ssize_t count; transfer->checksum && (count = read(transfer->file, chunk, sizeof chunk)) > 0;) {
        g_checksum_update(transfer->checksum, chunk, count);
        transfer->received += count;
    }
    if (transfer->received && !transfer->download->quiet) {
        g_autofree char *size = format_bytes((double)transfer->received);
        fprintf(stderr, "Resuming %s after %s\n", transfer->download->name, size);
    }
}

// Where a lock is granted twice, another process may have finished the same file first.
static bool publish(const Transfer *transfer, const char *partial, GError **error) {
    const char *blob = transfer->download->blob;
    return (ftruncate(transfer->file, transfer->received) == 0 && fsync(transfer->file) == 0 &&
            (rename(partial, blob) == 0 || (errno == ENOENT && access(blob, F_OK) == 0))) ||
           cannot_write(transfer->download, error);
}

typedef enum { FILLED, INTERRUPTED, SPOILT } Filling;

// Closes the file. It stays only if it was interrupted and a checksum will vouch for it later.
static Filling fill(Http *http, const Download *download, int file, const char *partial, GError **error) {
    Transfer transfer = {.download = download,
                         .file = file,
                         .checksum = new_checksum(download),
                         .size = download->size,
                         .line = status_line_start(stderr, seconds_now())};
    take_stock(&transfer);
    bool whole =
        (transfer.received && transfer.received == transfer.size) || receive_all(http, &transfer, error);
    if (transfer.received)
        show_progress(&transfer, true);
    Filling filling = SPOILT;
    if (whole && verify(&transfer, error) && publish(&transfer, partial, error))
        filling = FILLED;
    else if (!whole && transfer.checksum && transfer.received && worth_retrying(&transfer))
        filling = INTERRUPTED;
    close(file);
    if (filling == SPOILT)
        unlink(partial);
    g_checksum_free(transfer.checksum);
    http_reply_clear(&transfer.reply);
    g_free(transfer.version);
    return filling;
}

static int open_in_new_folder(char *path, bool unique) {
    g_autofree char *folder = g_path_get_dirname(path);
    if (g_mkdir_with_parents(folder, 0777) != 0)
        return -1;
    return unique ? g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0666)
                  : open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
}

// Some cluster file systems grant a lock twice, so a leftover may still be in use. That does no harm: both
// processes write the same bytes to the same places, and neither shortens the file.
static Filling resume(Http *http, const Download *download, GError **error) {
    g_autoptr(GChecksum) checksum = new_checksum(download);
    g_autofree char *partial = checksum ? leftovers_longest(download->blob, download->size) : NULL;
    int file = partial ? open(partial, O_RDWR | O_NOFOLLOW | O_CLOEXEC) : -1;
    return file < 0 ? SPOILT : fill(http, download, file, partial, error);
}

static bool download_and_rename(Http *http, const Download *download, GError **error) {
    Filling filling = resume(http, download, error);
    if (filling == SPOILT) {
        g_clear_error(error);
        g_autofree char *partial = g_strconcat(download->blob, ".XXXXXX" LEFTOVER_SUFFIX, NULL);
        int file = open_in_new_folder(partial, true);
        if (file < 0)
            return cannot_write(download, error);
        filling = fill(http, download, file, partial, error);
    }
    if (filling == FILLED)
        leftovers_remove(download->blob);
    else if (filling == INTERRUPTED)
        g_prefix_error(error, "the download stopped, and the next run will go on with it: ");
    return filling == FILLED;
}

bool download_blob(Http *http, const Download *download, GError **error) {
    // The lock only saves a second download, so work goes on where it cannot be had.
    g_autofree char *lock_path = g_strdup(download->lock);
    int lock = open_in_new_folder(lock_path, false);
    g_autofree char *doing = g_strconcat("downloading ", download->name, NULL);
    if (lock >= 0)
        lock_or_wait(lock, doing);
    GStatBuf status;
    bool cached =
        g_stat(download->blob, &status) == 0 && (download->size < 0 || status.st_size == download->size);
    bool ok = cached || download_and_rename(http, download, error);
    if (lock >= 0)
        close(lock);
    return ok;
}
