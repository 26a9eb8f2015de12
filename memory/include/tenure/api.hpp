// Which names a shared library shows. The CMake targets define TENURE_SHARED if Tenure is shared.
#pragma once

/// Marks a class or a function that is compiled into Tenure, and that its users may call.
#ifndef _WIN32
#define TENURE_API __attribute__((visibility("default")))
#elif !defined(TENURE_SHARED)
#define TENURE_API
#elif defined(TENURE_BUILDING)
#define TENURE_API __declspec(dllexport)
#else
#define TENURE_API __declspec(dllimport)
#endif

/// Marks a private class within such a class, which would otherwise be shown with it.
#ifndef _WIN32
#define TENURE_HIDDEN __attribute__((visibility("hidden")))
#else
#define TENURE_HIDDEN
#endif
